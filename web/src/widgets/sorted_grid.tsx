// A grid whose rows are all in the page, and are sorted here.
import { type Child, Component, h } from "preact";
import { compareText } from "../base/format";
import { Grid, type GridColumn, type Sorting } from "./grid";

export type SortKey = string | number | bigint | null;

export interface ItemColumn<Item> extends GridColumn {
  key: (item: Item) => SortKey;
  show: (item: Item) => Child;
}

interface Props<Item> {
  label: string;
  columns: ItemColumn<Item>[];
  items: readonly Item[];
  onPick?: (item: Item) => void;
  onOpen?: (item: Item) => void;
  blank?: Child;
}

function compareKeys(a: SortKey, b: SortKey): number {
  if (a === null || b === null) return Number(b === null) - Number(a === null);
  if (typeof a === "string" || typeof b === "string") return compareText(`${a}`, `${b}`);
  return Number(a > b) - Number(a < b);
}

export class SortedGrid<Item> extends Component<Props<Item>> {
  private sorting: Sorting | undefined;
  private sorted: { from: readonly Item[]; items: readonly Item[] } | undefined;
  private current: number | undefined;

  private get items(): readonly Item[] {
    const { items, columns } = this.props;
    if (this.sorted?.from !== items) {
      const key = this.sorting && columns[this.sorting.column]?.key;
      const sign = this.sorting?.descending ? -1 : 1;
      this.sorted = {
        from: items,
        items: key ? [...items].sort((a, b) => sign * compareKeys(key(a), key(b))) : items,
      };
      this.current = undefined;
    }
    return this.sorted.items;
  }

  render() {
    const { label, columns, onPick, onOpen, blank } = this.props;
    const { items } = this;
    return (
      <Grid
        {...{ label, columns, blank }}
        count={items.length}
        cells={(index) => columns.map(({ show }) => show(items[index] as Item))}
        sorting={this.sorting}
        onSort={(sorting) => {
          this.sorting = sorting;
          this.sorted = undefined;
        }}
        current={this.current}
        isSelected={(index) => index === this.current}
        onPick={(index) => {
          this.current = index;
          onPick?.(items[index] as Item);
        }}
        onOpen={(index) => onOpen?.(items[index] as Item)}
      />
    );
  }
}
