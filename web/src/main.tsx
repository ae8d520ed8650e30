// Starts the page. docs/viewer.md tells how its parts fit together.
import "./styles/theme.css";
import "./styles/widgets.css";
import "./styles/tables.css";
import "./styles/frame.css";
import "./styles/timeline.css";
import "./styles/panels.css";
import { Component, h, options, render } from "preact";
import { App } from "./app";
import { isDark, systemIsDark } from "./base/preferences";
import { onRedraw, redraw } from "./base/redraw";
import { readAddress, syncAddress } from "./model/address";
import { session } from "./model/session";
import { shell } from "./model/shell";
import { showHelp } from "./pages/help";
import { openFiles } from "./pages/open";
import { isTyping } from "./timeline/keys";

class Root extends Component {
  override componentDidMount(): void {
    onRedraw(() => this.forceUpdate());
  }

  render() {
    syncAddress();
    const { dataset } = document.documentElement;
    const theme = isDark() ? "dark" : "light";
    const title = session.tab ? `${session.tab.name} · Sonde` : "Sonde";
    if (dataset.theme !== theme) dataset.theme = theme;
    if (document.title !== title) document.title = title;
    return <App />;
  }
}

function onKey(event: KeyboardEvent): void {
  const focusSearch = () => document.querySelector<HTMLInputElement>("#search")?.select();
  const commands: Record<string, () => void> = { "?": showHelp, o: openFiles, "/": focusSearch };
  const command = commands[event.key];
  if (!command || event.ctrlKey || event.metaKey || event.altKey || isTyping(event)) return;
  event.preventDefault();
  command();
  redraw();
}

options.event = (event) => {
  redraw();
  return event;
};
addEventListener("keydown", onKey);
addEventListener("resize", redraw);
// Left alone, the browser would show a dropped file in place of the page.
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  openFiles();
  shell.tell("A browser does not tell where a dropped file is. Choose it here.");
});
systemIsDark.addEventListener("change", redraw);
addEventListener("hashchange", () => {
  readAddress();
  redraw();
});
render(<Root />, document.body);
void session.refresh().then(readAddress);
