// The event list.
import { type Child, h } from "preact";
import type { EventInfo } from "../api/types";
import { counted } from "../base/format";
import { formatExact } from "../base/time";
import { type EventList, type FilterName, type ListColumn, parseBounds } from "../model/event_list";
import { keyOf, type Member } from "../model/report";
import { shell } from "../model/shell";
import type { Workspace } from "../model/workspace";
import { selectionMenu } from "../timeline/menus";
import { Button, Checkbox, Swatch, TextBox } from "../widgets/controls";
import { Grid, type GridColumn } from "../widgets/grid";
import { Empty, Loading } from "../widgets/states";

interface EventColumn extends GridColumn {
  name: ListColumn;
  show: (event: EventInfo, member: Member) => Child;
}

const COLUMNS: EventColumn[] = [
  {
    name: "name",
    title: "Name",
    width: 240,
    grows: true,
    show: (event) => [<Swatch event={event} />, event.name],
  },
  {
    name: "start",
    title: "Start",
    width: 150,
    numeric: true,
    show: (event, { shift }) => formatExact(BigInt(event.start) + shift),
  },
  {
    name: "duration",
    title: "Duration",
    width: 130,
    numeric: true,
    show: (event) => formatExact(BigInt(event.duration)),
  },
  {
    name: "track",
    title: "Row",
    width: 210,
    show: (event, { report }) => report.trackLabel(event.track),
  },
  { name: "kind", title: "Kind", width: 100, show: (event) => event.kind },
  { name: "category", title: "Category", width: 150, show: (event) => event.category },
];

function filterBox(list: EventList, name: FilterName, label: string, placeholder: string) {
  const value = list.filters[name] ?? "";
  const isTime = name === "start" || name === "duration";
  return (
    <TextBox
      {...{ label, value }}
      placeholder={isTime ? ">1ms, 2us..5us" : placeholder}
      invalid={isTime && !parseBounds(value)}
      onInput={(text) => {
        list.filters[name] = text;
      }}
    />
  );
}

function Controls({ workspace }: { workspace: Workspace }) {
  const { list, box } = workspace;
  const { source, count } = list;
  const showAll = () => {
    list.source = undefined;
  };
  return (
    <div class="bar">
      <b class="clipped">
        {source ? source.row.label.join(" · ") + (source.subtree ? " and below" : "") : "All rows"}
      </b>
      {source && <Button key="all" quiet icon="close" title="List all rows" onClick={showAll} />}
      <output class="muted spread">{count !== undefined && counted(count, "event")}</output>
      <Checkbox
        key="range"
        label="Selected range"
        checked={list.inRange && box !== undefined}
        disabled={!box}
        onChange={(checked) => {
          list.inRange = checked;
        }}
      />
      {filterBox(list, "text", "Filter events", "Filter by name, kind or category")}
      <Button
        key="regex"
        text=".*"
        title="Filters are regular expressions"
        pressed={list.regex}
        onClick={() => {
          list.regex = !list.regex;
        }}
      />
      <Button
        key="columns"
        icon="filter"
        title="Filter by column"
        pressed={list.showsColumnFilters}
        onClick={() => {
          list.showsColumnFilters = !list.showsColumnFilters;
          list.filters = { text: list.filters.text };
        }}
      />
      <Button
        key="zoom"
        icon="fit"
        title="Zoom to selection"
        disabled={!workspace.primary}
        onClick={() => workspace.zoomToSelection()}
      />
    </div>
  );
}

function blankOf({ error, count }: EventList): Child {
  if (error) return <Empty failed icon="warning" title="That did not work" text={error} />;
  return count === undefined ? (
    <Loading text="Listing…" />
  ) : (
    <Empty icon="filter" title="No events match" />
  );
}

export function EventsPanel({ workspace }: { workspace: Workspace }) {
  const { list } = workspace;
  list.update();
  const { member } = list;
  const selected = new Set(workspace.selected.map(keyOf));
  const isSelected = (index: number) => {
    const event = list.at(index);
    return event !== undefined && selected.has(keyOf({ member, event }));
  };
  const clearFilters = () => {
    list.filters = {};
  };
  const openMenu = async (index: number, event: MouseEvent) => {
    event.preventDefault();
    if (!isSelected(index)) await list.select(index, { toggle: false, extend: false });
    shell.openMenu(event, [
      ...selectionMenu(workspace),
      "-",
      { label: "Clear filters", run: clearFilters },
    ]);
  };
  const columns = COLUMNS.map((column) => {
    const { name, title } = column;
    const filter =
      list.showsColumnFilters &&
      name !== "track" &&
      filterBox(list, name, `Filter ${title}`, "contains");
    return { ...column, filter };
  });
  return (
    <div class="fill">
      <Controls workspace={workspace} />
      <Grid
        label="Events"
        columns={columns}
        count={list.count ?? 0}
        cells={(index) => {
          const event = list.at(index);
          return event && COLUMNS.map(({ show }) => show(event, member));
        }}
        sorting={{
          column: COLUMNS.findIndex(({ name }) => name === list.sort),
          descending: list.descending,
        }}
        onSort={({ column, descending }) => {
          list.sort = COLUMNS[column]?.name ?? "start";
          list.descending = descending;
        }}
        current={list.current}
        isSelected={isSelected}
        onPick={(index, how) => shell.attempt(list.select(index, how))}
        onOpen={() => workspace.zoomToSelection()}
        onMenu={(index, event) => shell.attempt(openMenu(index, event))}
        blank={blankOf(list)}
      />
    </div>
  );
}
