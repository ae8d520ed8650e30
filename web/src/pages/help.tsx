import { h } from "preact";
import { FAMILY_LABELS, type Family, palette } from "../base/colors";
import { shell } from "../model/shell";
import { Dialog } from "../widgets/overlays";

const SECTIONS: Record<string, [keys: string[], meaning: string][]> = {
  Move: [
    [["W", "S"], "Zoom in and out at the pointer"],
    [["A", "D"], "Pan left and right"],
    [["Ctrl + wheel"], "Zoom at the pointer"],
    [["Alt + drag"], "Zoom to a range; so does dragging the ruler"],
    [["Shift + drag", "Shift + wheel"], "Pan"],
    [["+", "−", "0"], "Zoom in, zoom out, show everything"],
    [["F", "Double-click"], "Zoom to the selection"],
  ],
  Select: [
    [["Click", "Ctrl + click"], "Select an event; add another"],
    [["Drag"], "Select a box, and add it up"],
    [[",", "."], "Previous and next event of the row"],
    [["[", "]"], "Go to the launch; to the kernel"],
    [["M"], "Mark the selected events"],
    [["Esc"], "Clear the selection"],
    [["/", "Enter", "Shift + Enter"], "Search; next and previous match"],
  ],
  Rows: [
    [["↑", "↓"], "Previous and next row"],
    [["←", "→"], "Collapse and expand"],
    [["P"], "Pin the row"],
    [["L"], "List the row's events"],
  ],
  Other: [
    [["C"], "Highlight the critical path"],
    [["Q"], "Hide or show the panel"],
    [["O"], "Open a file"],
    [["?"], "This help"],
  ],
};

function HelpDialog() {
  return (
    <Dialog wide title="Keys and gestures">
      <div class="help">
        {Object.entries(SECTIONS).map(([title, lines]) => (
          <section key={title}>
            <h3>{title}</h3>
            {lines.map(([keys, meaning]) => (
              <p key={meaning}>
                <span class="spread">{meaning}</span>
                {keys.map((key) => (
                  <kbd key={key}>{key}</kbd>
                ))}
              </p>
            ))}
          </section>
        ))}
      </div>
      <ul class="chart-key">
        {Object.entries(FAMILY_LABELS).map(([family, label]) => (
          <li key={family}>
            <i
              class="swatch"
              style={{
                background: `linear-gradient(90deg, ${palette()[family as Family].slice(0, 5)})`,
                width: 18,
              }}
            />
            {label}
          </li>
        ))}
      </ul>
    </Dialog>
  );
}

export function showHelp(): void {
  shell.dialog = () => <HelpDialog />;
}
