// Bar charts of a table.
import { Component, h } from "preact";
import type { Cell, Column, Table } from "../api/types";
import { seriesColor } from "../base/colors";
import { clamp, formatNumber, formatShare, formatValue } from "../base/format";
import { formatTime, nearest } from "../base/time";
import { Select } from "./controls";

const MAX_BARS = 24;
const MAX_GROUPS = 16;
const MIN_LABELLED_SHARE = 0.07;

const nameOf = (column: Column): string => column.title.replace(/ \((ns|%)\)$/, "");

/** The cells that tell a row from the others. */
function rowLabel(table: Table, row: Cell[], upTo: number): string {
  const varies = (place: number) => table.rows.some((other) => other[place] !== row[place]);
  const parts = table.columns.slice(0, upTo).flatMap((column, place) => {
    const cell = row[place] ?? "";
    if (cell === "") return [];
    if (column.type === "name") return `${cell}`;
    const tells = varies(place) || (table.chart[1] > 0 && column.title.startsWith("Device"));
    return column.type === "id" && tells ? `${column.title.replace(/ ID$/, "")} ${cell}` : [];
  });
  return parts.join(" · ");
}

function Key({ series }: { series: { name: string; color: string; note?: string }[] }) {
  return (
    <ul class="chart-key">
      {series.map(({ name, color, note }) => (
        <li key={name}>
          <i class="swatch" style={{ background: color }} />
          {name} <span class="muted">{note}</span>
        </li>
      ))}
    </ul>
  );
}

/** The columns that are the parts of a whole, as one bar per row. */
export function StackedBars({ table }: { table: Table }) {
  const [first, count] = table.chart;
  const rows = table.rows.slice(0, MAX_BARS);
  const series = table.columns
    .slice(first, first + count)
    .map((column, i) => {
      const values = rows.map((row) => Number(row[first + i] ?? 0));
      const show = (value: number) =>
        column.title.endsWith("(ns)") ? formatTime(nearest(value)) : formatValue(value);
      const note = rows.length === 1 ? show(values[0] ?? 0) : undefined;
      return { name: nameOf(column), color: seriesColor(i), values, show, note };
    })
    .filter(({ values }) => values.some((value) => value > 0));
  const wholes = rows.map((_, i) => series.reduce((sum, { values }) => sum + (values[i] ?? 0), 0));
  const largest = Math.max(...wholes);
  return (
    <figure class="chart budget" aria-label={table.title}>
      {rows.map((row, i) => (
        <div class="stacked">
          <span>{rowLabel(table, row, first)}</span>
          <div>
            {series.map(({ name, color, values, show }) => {
              const [value = 0, whole = 0] = [values[i], wholes[i]];
              const share = formatShare(value, whole);
              return (
                <div
                  title={`${name}: ${show(value)}, ${share}`}
                  style={{ width: `${(100 * value) / largest}%`, background: color }}
                >
                  {value / largest > MIN_LABELLED_SHARE && share}
                </div>
              );
            })}
          </div>
        </div>
      ))}
      <Key series={series} />
    </figure>
  );
}

export function percentColumns(table: Table): number[] {
  return table.columns.flatMap((column, place) => (column.title.endsWith("(%)") ? place : []));
}

/** The percentages of each row side by side, such as the pipes of a kernel or the modes of PAL. */
export class GroupedBars extends Component<{ table: Table }> {
  private only = "";

  render() {
    const { table } = this.props;
    const all = percentColumns(table).map((place, i) => {
      return { place, name: nameOf(table.columns[place] as Column), color: seriesColor(i) };
    });
    const series = all.filter(({ name }) => !this.only || name === this.only);
    const rows = table.rows.slice(0, MAX_GROUPS);
    return (
      <figure class="chart" aria-label={table.title}>
        <div class="chart-head">
          <Select
            label="Series"
            value={this.only}
            options={[["", "All series"], ...all.map(({ name }) => [name, name] as const)]}
            onChange={(name) => {
              this.only = name;
            }}
          />
          <Key series={series} />
          {table.row_count > rows.length && <span class="muted">The first {rows.length} rows</span>}
        </div>
        <div class="grouped">
          {rows.map((row) => {
            const label = rowLabel(table, row, table.columns.length);
            return (
              <div>
                <div class="columns">
                  {series.map(({ place, name, color }) => {
                    const percent = Number(row[place] ?? 0);
                    return (
                      <div
                        title={`${name}: ${formatNumber(percent, 1)} %`}
                        style={{ height: `${clamp(percent, 0, 100)}%`, background: color }}
                      >
                        {series.length === 1 && <span>{formatNumber(percent, 1)}</span>}
                      </div>
                    );
                  })}
                </div>
                <span title={label}>{label}</span>
              </div>
            );
          })}
        </div>
      </figure>
    );
  }
}
