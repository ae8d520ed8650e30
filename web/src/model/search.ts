// Finds rows and events by name. The server keeps the list of hits; the page holds one at a time.
import { get, messageOf, type Query } from "../api/client";
import type { EventPage } from "../api/types";
import type { Member } from "./report";
import type { Row } from "./rows";
import type { Workspace } from "./workspace";

const TYPING_PAUSE_MS = 200;

interface Hits {
  rows: Row[];
  events: { member: Member; count: number }[];
  count: number;
}

export class Search {
  text = "";
  regex = false;
  matchCase = false;
  pattern: RegExp | undefined;
  hits: Hits | undefined;
  error: string | undefined;
  /** The hit that is shown: rows come first, then each report's events by time. */
  index: number | undefined;
  private request = new AbortController();
  private running: Promise<void> | undefined;
  private timer = 0;

  constructor(private readonly workspace: Workspace) {}

  set(changes: Partial<Pick<Search, "text" | "regex" | "matchCase">>): void {
    Object.assign(this, changes);
    this.request.abort();
    this.request = new AbortController();
    this.hits = this.error = this.index = this.pattern = this.running = undefined;
    clearTimeout(this.timer);
    if (!this.text) return;
    try {
      const source = this.regex ? this.text : this.text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
      this.pattern = new RegExp(source, this.matchCase ? "" : "i");
      this.timer = setTimeout(() => this.run(), TYPING_PAUSE_MS);
    } catch (cause) {
      this.error = messageOf(cause);
    }
  }

  async step(direction: 1 | -1): Promise<void> {
    if (this.pattern) await this.run();
    const hits = this.hits;
    if (!hits?.count) return;
    const index =
      this.index === undefined
        ? (await this.firstOnScreen(hits)) - Number(direction < 0)
        : this.index + direction;
    if (hits !== this.hits) return;
    this.index = (index + hits.count) % hits.count;
    await this.show(hits, this.index);
  }

  private get query(): Query {
    return { name: this.text, regex: this.regex, case: this.matchCase };
  }

  private run(): Promise<void> {
    const { signal } = this.request;
    this.running ??= this.count(signal).catch((cause) => {
      if (!signal.aborted) this.error = messageOf(cause);
    });
    return this.running;
  }

  private async count(signal: AbortSignal): Promise<void> {
    const rows = [...this.workspace.rows.byKey.values()].filter(
      (row) => row.track && this.pattern?.test(row.label.join(" ")),
    );
    const events = [];
    for (const member of this.workspace.members) {
      const url = member.report.route("events", { ...this.query, limit: 0 });
      events.push({ member, count: (await get<EventPage>(url, signal)).count });
    }
    const count = events.reduce((sum, part) => sum + part.count, rows.length);
    this.hits = { rows, events, count };
  }

  private async firstOnScreen(hits: Hits): Promise<number> {
    const first = hits.events.find((part) => part.count > 0);
    if (!first || this.workspace.view.isWhole) return 0;
    const time = first.member.fromAxis(this.workspace.view.range).start;
    const url = first.member.report.route("event-index", { ...this.query, time });
    const { index } = await get<{ index: number | null }>(url);
    return index === null ? 0 : hits.rows.length + index;
  }

  private async show(hits: Hits, index: number): Promise<void> {
    const row = hits.rows[index];
    if (row) return this.workspace.revealRow(row);
    let offset = index - hits.rows.length;
    for (const { member, count } of hits.events) {
      if (offset < count) {
        const url = member.report.route("events", { ...this.query, offset, limit: 1 });
        const [event] = (await get<EventPage>(url)).events;
        if (event && hits === this.hits && index === this.index)
          this.workspace.goTo({ member, event });
        return;
      }
      offset -= count;
    }
  }
}
