// The tabs, which mirror what the server has open.
import { get, messageOf, route, send } from "../api/client";
import { Resource } from "../api/resource";
import type {
  Analysis,
  AnalysisList,
  OpenMode,
  ReportInfo,
  ReportStatus,
  SessionInfo,
  Stack,
} from "../api/types";
import { baseName, nameOfFiles } from "../base/format";
import { redraw } from "../base/redraw";
import { Report } from "./report";
import { Workspace } from "./workspace";

const FIRST_POLL_MS = 20;
const SLOWEST_POLL_MS = 200;

export interface Tab {
  id: number;
  name: string;
  statuses: ReportStatus[];
  workspace: Workspace;
}

export const isReady = (tab: Tab): boolean =>
  tab.statuses.every(({ state }) => state === "ready") &&
  tab.workspace.members.length === tab.statuses.length &&
  tab.statuses.length > 0;

class Session {
  info: SessionInfo | undefined;
  error: string | undefined;
  tabs: Tab[] = [];
  /** A tab's id, or a page that is not a tab. */
  active: number | "home" | "projects" = "home";
  private readonly reports = new Map<number, Report>();
  private readonly lists = new Resource<Record<AnalysisList, Analysis[]>>();
  private refreshing = Promise.resolve();
  private pollTimer = 0;

  get tab(): Tab | undefined {
    return this.tabs.find(({ id }) => id === this.active);
  }

  get workspace(): Workspace | undefined {
    return this.tab && isReady(this.tab) ? this.tab.workspace : undefined;
  }

  get analyses(): Resource<Record<AnalysisList, Analysis[]>> {
    return this.lists.use(route("analyses"));
  }

  /** Two runs of one program often differ only in their folders. */
  nameOf({ paths }: ReportStatus): string {
    const open = this.info?.reports.flatMap((status) => status.paths.slice(0, 1));
    return nameOfFiles(paths, open);
  }

  /** Refreshes run one after another, so that an old reply never replaces a newer one. */
  refresh(pollMs = FIRST_POLL_MS): Promise<void> {
    this.refreshing = this.refreshing
      .then(() => this.load(pollMs))
      .catch((cause) => {
        this.error = messageOf(cause);
      })
      .finally(redraw);
    return this.refreshing;
  }

  async open(paths: string[], mode: OpenMode = "apart"): Promise<void> {
    const opened = await this.openQuietly(paths, mode);
    this.active = opened.stack ?? opened.reports[0] ?? this.active;
  }

  async close(tab: Tab): Promise<void> {
    const place = this.tabs.indexOf(tab);
    await send("DELETE", `${tab.workspace.stack ? "stacks" : "reports"}/${tab.id}`);
    await this.refresh();
    if (this.active === tab.id) this.active = (this.tabs[place] ?? this.tabs.at(-1))?.id ?? "home";
  }

  async newStack(reportIds: number[]): Promise<void> {
    const members = reportIds.map((report) => ({ report }));
    const { id } = await send<{ id: number }>("POST", "stacks", { members });
    await this.refresh();
    this.active = id;
  }

  async changeStack(stack: Stack, changes: Partial<Stack>): Promise<void> {
    await send("PUT", `stacks/${stack.id}`, { ...stack, ...changes });
    await this.refresh();
  }

  async addToStack(stack: Stack, paths: string[]): Promise<void> {
    const added = (await this.openQuietly(paths, "apart")).reports;
    const members = [...stack.members, ...added.map((report) => ({ report, offset: "0" }))];
    await this.changeStack(stack, { members });
  }

  setOffset(stack: Stack, report: number, offset: bigint): Promise<void> {
    const members = stack.members.map((member) =>
      member.report === report ? { report, offset: `${offset}` } : member,
    );
    return this.changeStack(stack, { members });
  }

  private async openQuietly(paths: string[], mode: OpenMode) {
    type Opened = { reports: number[]; stack: number | null };
    const opened = await send<Opened>("POST", "reports", { paths, mode });
    await this.refresh();
    return opened;
  }

  private async load(pollMs: number): Promise<void> {
    const info = await get<SessionInfo>(route("session"));
    const fresh = info.reports.filter(
      ({ id, state }) => state === "ready" && !this.reports.has(id),
    );
    await Promise.all(
      fresh.map(async (status) => {
        const details = await get<ReportInfo>(route(`reports/${status.id}`));
        this.reports.set(status.id, new Report(status, details));
      }),
    );
    for (const id of this.reports.keys())
      if (!info.reports.some((status) => status.id === id)) this.reports.delete(id);
    this.info = info;
    this.error = undefined;
    for (const status of info.reports) {
      const report = this.reports.get(status.id);
      if (report) report.name = this.nameOf(status);
    }
    this.tabs = [
      ...info.reports.map((status) => this.makeTab(status.id, this.nameOf(status), [status])),
      ...info.stacks.map((stack) => {
        const statuses = stack.members.flatMap(
          ({ report }) => info.reports.find(({ id }) => id === report) ?? [],
        );
        return this.makeTab(stack.id, baseName(stack.path ?? "Comparison"), statuses, stack);
      }),
    ].sort((a, b) => a.id - b.id);

    clearTimeout(this.pollTimer);
    if (info.reports.some(({ state }) => state === "opening"))
      this.pollTimer = setTimeout(
        () => this.refresh(Math.min(2 * pollMs, SLOWEST_POLL_MS)),
        pollMs,
      );
  }

  private makeTab(id: number, name: string, statuses: ReportStatus[], stack?: Stack): Tab {
    const workspace = this.tabs.find((tab) => tab.id === id)?.workspace ?? new Workspace();
    workspace.stack = stack;
    workspace.setReports(statuses.flatMap((status) => this.reports.get(status.id) ?? []));
    return { id, name, statuses, workspace };
  }
}

export const session = new Session();
