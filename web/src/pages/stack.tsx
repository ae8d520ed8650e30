// The reports of a stack, their offsets, and saving them.
import { Component, h } from "preact";
import { messageOf, send } from "../api/client";
import type { ReportStatus, Stack } from "../api/types";
import { joinPath } from "../base/format";
import { redraw } from "../base/redraw";
import { formatExact, parseTime } from "../base/time";
import { session, type Tab } from "../model/session";
import { shell } from "../model/shell";
import { Button, Select, TextBox } from "../widgets/controls";
import { Dialog } from "../widgets/overlays";
import { chooseFiles } from "./open";

class SaveDialog extends Component<{ stack: Stack }> {
  private path: string | undefined;
  private error = "";

  private async save(event: Event, path: string): Promise<void> {
    event.preventDefault();
    const { stack } = this.props;
    try {
      await send("POST", `stacks/${stack.id}/file`, { path, overwrite: path === stack.path });
      await session.refresh();
      shell.closeDialog();
      shell.tell(`Saved as ${path}.`);
    } catch (cause) {
      this.error = messageOf(cause);
      redraw();
    }
  }

  render() {
    this.path ??=
      this.props.stack.path ?? joinPath(session.info?.folder ?? "", "comparison.sonde-multi");
    return (
      <Dialog title="Save the comparison">
        <form onSubmit={(event) => this.save(event, this.path ?? "")}>
          <p>The file names the reports and their offsets; it does not copy them.</p>
          <div class="path">
            <TextBox
              label="Path"
              value={this.path}
              onInput={(text) => {
                this.path = text;
              }}
            />
          </div>
          <footer>
            <span class="spread error-text" role="alert">
              {this.error}
            </span>
            <Button primary text="Save" />
          </footer>
        </form>
      </Dialog>
    );
  }
}

function Chip({ stack, status }: { stack: Stack; status: ReportStatus }) {
  const name = session.nameOf(status);
  const offset = BigInt(stack.members.find(({ report }) => report === status.id)?.offset ?? 0);
  const setOffset = (text: string) => {
    const time = parseTime(text || "0");
    if (time === undefined) shell.tell(`An offset is a time such as -1.5ms, not “${text}”.`, true);
    else shell.attempt(session.setOffset(stack, status.id, time));
  };
  const members = stack.members.filter(({ report }) => report !== status.id);
  return (
    <span class="chip">
      <span class="clipped" title={status.paths.join("\n")}>
        {name}
      </span>
      <TextBox
        label={`Offset of ${name}`}
        title="Moves this report later, as in -1.5ms"
        placeholder="offset"
        value={offset ? formatExact(offset) : ""}
        onCommit={setOffset}
      />
      <Button
        quiet
        icon="close"
        title={`Remove ${name}`}
        onClick={() => shell.attempt(session.changeStack(stack, { members }))}
      />
    </span>
  );
}

export function addToStack(stack: Stack, event: MouseEvent): void {
  const add = (paths: string[]) => session.addToStack(stack, paths);
  const browse = () => chooseFiles({ title: "Add reports", offersModes: false, accept: add });
  const others =
    session.info?.reports.filter(
      ({ id, state }) => state !== "failed" && !stack.members.some(({ report }) => report === id),
    ) ?? [];
  const items = others.map((status) => ({
    label: session.nameOf(status),
    run: () =>
      shell.attempt(
        session.changeStack(stack, {
          members: [...stack.members, { report: status.id, offset: "0" }],
        }),
      ),
  }));
  if (items.length === 0) browse();
  else shell.openMenu(event, [...items, "-", { label: "Another file…", run: browse }]);
}

export function StackBar({ tab, stack }: { tab: Tab; stack: Stack }) {
  const save = () => {
    shell.dialog = () => <SaveDialog stack={stack} />;
  };
  return (
    <div class="bar stack-bar">
      {tab.statuses.map((status) => (
        <Chip key={status.id} stack={stack} status={status} />
      ))}
      <Button
        key="add"
        icon="plus"
        text="Add report"
        onClick={(event) => addToStack(stack, event)}
      />
      <span class="spread" />
      <Select
        label="Alignment"
        value={stack.align}
        options={[
          ["start", "Align the starts"],
          ["clock", "Align by clock"],
        ]}
        onChange={(align) =>
          shell.attempt(session.changeStack(stack, { align: align as Stack["align"] }))
        }
      />
      <Button key="save" icon="download" text="Save…" onClick={save} />
    </div>
  );
}
