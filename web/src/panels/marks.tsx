import { h } from "preact";
import { formatExact } from "../base/time";
import { type Placed, rangeOf } from "../model/report";
import type { Workspace } from "../model/workspace";
import { Button, Swatch } from "../widgets/controls";
import { type ItemColumn, SortedGrid } from "../widgets/sorted_grid";
import { Empty } from "../widgets/states";
import { timeColumn } from "./selection";

const rowName = ({ member, event }: Placed) => member.report.trackLabel(event.track);

const COLUMNS: ItemColumn<Placed>[] = [
  {
    title: "Name",
    width: 240,
    grows: true,
    key: ({ event }) => event.name,
    show: ({ event }) => [<Swatch event={event} />, event.name],
  },
  {
    title: "Start",
    width: 150,
    numeric: true,
    key: (mark) => rangeOf(mark).start,
    show: (mark) => formatExact(rangeOf(mark).start),
  },
  timeColumn("Duration", ({ event }) => BigInt(event.duration)),
  { title: "Row", width: 240, key: rowName, show: rowName },
];

export function MarksPanel({ workspace }: { workspace: Workspace }) {
  if (workspace.marks.length === 0)
    return (
      <Empty
        icon="flag"
        title="No marked events"
        text="Select an event and press M to find it again later."
      />
    );
  return (
    <div class="fill">
      <SortedGrid
        label="Marked events"
        columns={COLUMNS}
        items={workspace.marks}
        onPick={(mark) => workspace.goTo(mark)}
        onOpen={() => workspace.zoomToSelection()}
      />
      <div class="bar foot">
        <Button text="Remove all marks" onClick={() => workspace.toggleMarks(workspace.marks)} />
      </div>
    </div>
  );
}
