// Chooses files on the machine where the server runs.
import { Component, h } from "preact";
import { messageOf, route } from "../api/client";
import { Resource } from "../api/resource";
import type { Folder, OpenMode } from "../api/types";
import { compareText, folderOf, formatBytes, formatDate, joinPath } from "../base/format";
import { redraw } from "../base/redraw";
import { session } from "../model/session";
import { shell } from "../model/shell";
import { Button, Select, TextBox } from "../widgets/controls";
import { Icon } from "../widgets/icon";
import { Dialog } from "../widgets/overlays";
import { Empty, loaded } from "../widgets/states";

const MAX_SHOWN = 500;

const MODES: [OpenMode, string][] = [
  ["apart", "A tab for each"],
  ["stack", "Compare on one time axis"],
  ["merge", "Ranks of one job"],
];

interface Props {
  title: string;
  offersModes: boolean;
  accept: (paths: string[], mode: OpenMode) => Promise<void>;
}

let lastFolder: string | undefined;

class OpenDialog extends Component<Props> {
  private readonly listing = new Resource<Folder>();
  /** Up to its last slash it is the folder shown, and the rest narrows the list. */
  private typed = joinPath(lastFolder ?? session.info?.folder ?? "/", "");
  private chosen: string[] = [];
  private mode: OpenMode = "apart";
  private error = "";

  private get folder(): string {
    return this.typed.includes("/") ? folderOf(this.typed) : ".";
  }

  private async accept(paths: string[]): Promise<void> {
    try {
      await this.props.accept(paths, paths.length > 1 ? this.mode : "apart");
      lastFolder = this.listing.value?.path;
      shell.closeDialog();
    } catch (cause) {
      this.error = messageOf(cause);
      redraw();
    }
  }

  private type(text: string): void {
    this.typed = text;
    this.error = "";
  }

  private toggle(path: string): void {
    const others = this.chosen.filter((one) => one !== path);
    this.chosen = others.length < this.chosen.length ? others : [...this.chosen, path];
  }

  private entry(path: string, entry: Folder["entries"][number]) {
    return (
      <li key={path}>
        <input
          type="checkbox"
          aria-label={`Choose ${entry.name}`}
          checked={this.chosen.includes(path)}
          onChange={() => this.toggle(path)}
        />
        <button
          type="button"
          onClick={() => (entry.folder ? this.type(`${path}/`) : this.toggle(path))}
          onDblClick={() => !entry.folder && this.accept([path])}
        >
          <Icon name={entry.folder ? "folder" : "file"} />
          <span class="spread clipped">{entry.name}</span>
          <span class="muted">{!entry.folder && formatBytes(entry.bytes)}</span>
          <span class="muted date">{formatDate(entry.modified)}</span>
        </button>
      </li>
    );
  }

  private entries({ path, entries, complete }: Folder) {
    const wanted = this.typed.slice(this.typed.lastIndexOf("/") + 1).toLowerCase();
    const shown = entries
      .filter(({ name }) => name.toLowerCase().includes(wanted))
      .sort((a, b) => Number(b.folder) - Number(a.folder) || compareText(a.name, b.name));
    if (shown.length === 0) return <Empty icon="folder" title="Nothing here" />;
    return (
      <ul class="files">
        {shown.slice(0, MAX_SHOWN).map((entry) => this.entry(joinPath(path, entry.name), entry))}
        {(shown.length > MAX_SHOWN || !complete) && (
          <li class="muted">Type part of a name to see the rest.</li>
        )}
      </ul>
    );
  }

  render() {
    const { title, offersModes } = this.props;
    const { chosen, typed } = this;
    const listing = this.listing.use(route("folder", { path: this.folder }));
    const submit = (event: Event) => {
      event.preventDefault();
      void this.accept(this.chosen.length > 0 ? this.chosen : [this.typed]);
    };
    const verb =
      chosen.length > 1
        ? `Open ${chosen.length}`
        : chosen.length === 0 && typed.endsWith("/")
          ? "Open this folder"
          : "Open";
    return (
      <Dialog wide title={title}>
        <form onSubmit={submit}>
          <div class="path">
            <Button
              icon="up"
              title="Parent folder"
              onClick={() => this.type(joinPath(folderOf(listing.value?.path ?? this.folder), ""))}
            />
            <TextBox label="Path" value={typed} onInput={(text) => this.type(text)} />
          </div>
          <div class="listing">{loaded(listing, "", (folder) => this.entries(folder))}</div>
          <footer>
            <span class="spread error-text" role="alert">
              {this.error}
            </span>
            {offersModes && chosen.length > 1 && (
              <Select
                label="How to open them"
                value={this.mode}
                options={MODES}
                onChange={(mode) => {
                  this.mode = mode as OpenMode;
                }}
              />
            )}
            <Button key="open" primary text={verb} />
          </footer>
        </form>
      </Dialog>
    );
  }
}

export function chooseFiles(props: Props): void {
  shell.dialog = () => <OpenDialog {...props} />;
}

export function openFiles(): void {
  chooseFiles({
    title: "Open a report or a trace",
    offersModes: true,
    accept: (paths, mode) => session.open(paths, mode),
  });
}
