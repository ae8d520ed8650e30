import { Component, h } from "preact";
import { route } from "../api/client";
import { Resource } from "../api/resource";
import type { RecentFile } from "../api/types";
import { folderOf, formatDate, nameOfFiles } from "../base/format";
import { session } from "../model/session";
import { shell } from "../model/shell";
import { Icon, type IconName } from "../widgets/icon";
import { loaded } from "../widgets/states";
import { openFiles } from "./open";

export function compareOpenReports(): void {
  const ids = session.info?.reports.filter(({ state }) => state !== "failed").map(({ id }) => id);
  shell.attempt(session.newStack(ids ?? []));
}

export function showProjects(): void {
  session.active = "projects";
}

const STARTS: [IconName, string, string, () => void][] = [
  [
    "folder",
    "Open a trace",
    "A Sonde report, or a trace from PyTorch, Nsight Systems, Ascend or Chrome.",
    openFiles,
  ],
  [
    "play",
    "Record a program",
    "Run a command under sonde profile, and keep its runs.",
    showProjects,
  ],
  [
    "stack",
    "Compare runs",
    "Several reports on one time axis, with their diff.",
    compareOpenReports,
  ],
];

function Recent({ files }: { files: RecentFile[] }) {
  if (files.length === 0) return <p class="muted">The files that you open will be listed here.</p>;
  return (
    <ul class="files">
      {files.map(({ paths, opened }) => (
        <li key={paths.join()}>
          <button
            type="button"
            onClick={() => shell.attempt(session.open(paths, paths.length > 1 ? "merge" : "apart"))}
          >
            <Icon name="file" />
            <b class="clipped">{nameOfFiles(paths)}</b>
            <span class="muted spread clipped">{folderOf(paths[0] ?? "")}</span>
            <span class="muted date">{formatDate(opened)}</span>
          </button>
        </li>
      ))}
    </ul>
  );
}

export class HomePage extends Component {
  private readonly recent = new Resource<RecentFile[]>();

  render() {
    return (
      <div class="sheet">
        <div class="home">
          <h1>Where did the time go?</h1>
          <div class="starts">
            {STARTS.map(([icon, title, text, run]) => (
              <button key={title} type="button" class="card" onClick={run}>
                <Icon name={icon} />
                <b>{title}</b>
                <span class="muted">{text}</span>
              </button>
            ))}
          </div>
          <section class="card" aria-label="Recent files">
            <h2>Recent files</h2>
            {loaded(this.recent.use(route("recent")), "", (files) => (
              <Recent files={files} />
            ))}
          </section>
          <p class="muted">Sonde {session.info?.version}</p>
        </div>
      </div>
    );
  }
}
