// What a box holds: its utilisation, and the count, total and mean of each name.
import { h } from "preact";
import type { NameTotal, Totals } from "../api/types";
import { counted, formatNumber, formatShare } from "../base/format";
import { formatTime, length, most } from "../base/time";
import type { Member } from "../model/report";
import { shell } from "../model/shell";
import type { Box, Workspace } from "../model/workspace";
import { Button, Figures, Swatch } from "../widgets/controls";
import { type ItemColumn, SortedGrid } from "../widgets/sorted_grid";
import { Empty, loaded } from "../widgets/states";

export function timeColumn<Item>(title: string, key: (item: Item) => bigint): ItemColumn<Item> {
  return { title, width: 110, numeric: true, key, show: (item) => formatTime(key(item)) };
}

function columnsFor(totals: Totals): ItemColumn<NameTotal>[] {
  return [
    {
      title: "Name",
      width: 240,
      grows: true,
      key: (row) => row.name,
      show: (row) => [<Swatch event={row} />, row.name],
    },
    {
      title: "Count",
      width: 100,
      numeric: true,
      key: (row) => row.count,
      show: (row) => formatNumber(row.count),
    },
    timeColumn("Total", (row) => BigInt(row.total)),
    {
      title: "Share",
      width: 80,
      numeric: true,
      key: (row) => BigInt(row.total),
      show: (row) => formatShare(BigInt(row.total), BigInt(totals.total)),
    },
    timeColumn("Mean", (row) => BigInt(row.total) / BigInt(row.count)),
    timeColumn("Shortest", (row) => BigInt(row.least)),
    timeColumn("Longest", (row) => BigInt(row.most)),
  ];
}

function BoxTotals({
  workspace,
  member,
  box,
  totals,
}: {
  workspace: Workspace;
  member: Member;
  box: Box;
  totals: Totals;
}) {
  const rows = workspace.rows.named(box.rows).filter((row) => row.member === member);
  const scope =
    rows.length === 1
      ? rows[0]?.label.join(" · ")
      : rows.length
        ? counted(rows.length, "row")
        : "All rows";
  const showLongest = (row: NameTotal) =>
    shell.attempt(
      workspace.fetchEvent(member, row.longest).then((placed) => {
        workspace.selected = [placed];
        workspace.reveal(placed);
      }),
    );
  return (
    <div class="fill">
      <div class="bar">
        <b class="clipped">{workspace.stack ? `${member.report.name}: ${scope}` : scope}</b>
        <Figures
          figures={[
            ["Range", formatTime(length(box.range))],
            ["Events", formatNumber(totals.count)],
            ["Total", formatTime(BigInt(totals.total))],
            ["Busy", formatTime(BigInt(totals.busy))],
            ["Utilisation", formatShare(BigInt(totals.busy), most(length(box.range), 1n))],
            ["Longest gap", formatTime(BigInt(totals.longest_gap))],
            [
              "Names",
              totals.name_count > totals.names.length &&
                `first ${totals.names.length} of ${totals.name_count}`,
            ],
          ]}
        />
        <Button icon="fit" text="Zoom" onClick={() => workspace.view.glideTo(box.range)} />
      </div>
      <SortedGrid
        label="Totals by name"
        columns={columnsFor(totals)}
        items={totals.names}
        onPick={showLongest}
        blank={<Empty icon="box" title="No events here" />}
      />
    </div>
  );
}

export function SelectionPanel({ workspace }: { workspace: Workspace }) {
  const { box } = workspace;
  if (!box)
    return (
      <Empty
        icon="box"
        title="No range is selected"
        text="Drag a box over some rows to add up their events."
      />
    );
  return (
    <div class="side-by-side">
      {workspace.members.map((member) => {
        const totals = workspace.totals(box, member);
        return (
          totals &&
          loaded(totals, "Adding up…", (value) => (
            <BoxTotals {...{ workspace, member, box }} totals={value} />
          ))
        );
      })}
    </div>
  );
}
