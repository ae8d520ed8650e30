// The context menus of rows and events.
import { type Placed, rangeOf } from "../model/report";
import type { Row } from "../model/rows";
import { session } from "../model/session";
import { type MenuEntry, shell } from "../model/shell";
import type { Workspace } from "../model/workspace";

export function rowMenu(workspace: Workspace, row: Row): MenuEntry[] {
  const { rows, view } = workspace;
  const showUtilisation = () => {
    const whole = row.member.toAxis(row.member.report.extent);
    workspace.panel = "selection";
    workspace.selectBox({ range: view.isWhole ? whole : view.range, rows: [row.key] });
  };
  return [
    row.hasEvents && {
      label: "Show in event list",
      key: "L",
      run: () => workspace.showInList(row, false),
    },
    row.children.length > 0 && {
      label: "Show all below in event list",
      run: () => workspace.showInList(row, true),
    },
    { label: "Show utilisation", run: showUtilisation },
    {
      label: rows.pinned.includes(row.key) ? "Unpin row" : "Pin row",
      key: "P",
      run: () => rows.togglePin(row),
    },
    "-",
    { label: "Expand all", run: () => rows.setAllCollapsed(false) },
    { label: "Collapse all", run: () => rows.setAllCollapsed(true) },
  ];
}

export function selectionMenu(workspace: Workspace): MenuEntry[] {
  const { selected, primary, stack } = workspace;
  if (!primary) return [];
  const [first] = selected;
  const align = (anchor: Placed) => {
    const offset = primary.member.offset + rangeOf(anchor).start - rangeOf(primary).start;
    if (stack) shell.attempt(session.setOffset(stack, primary.member.report.id, offset));
  };
  return [
    { label: "Zoom to selection", key: "F", run: () => workspace.zoomToSelection() },
    {
      label: selected.every((placed) => workspace.isMarked(placed)) ? "Remove mark" : "Mark",
      key: "M",
      run: () => workspace.toggleMarks(selected),
    },
    first &&
      first.member !== primary.member && {
        label: "Align the two reports on these events",
        run: () => align(first),
      },
    {
      label: "Find this name",
      run: () => workspace.search.set({ text: primary.event.name.slice(0, 1000), regex: false }),
    },
    { label: "Copy name", run: () => shell.copy(primary.event.name) },
    { label: "Clear selection", key: "Esc", run: () => workspace.clearSelection() },
  ];
}
