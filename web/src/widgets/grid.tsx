// A table of any length, of which only the rows on the screen exist.
import { type Child, Component, h } from "preact";
import { clamp, classes } from "../base/format";
import { redraw } from "../base/redraw";
import { Icon } from "./icon";

export const ROW_HEIGHT = 24;
const OVERSCAN = 6;
/** Browsers limit an element's height. Beyond this, a pixel of the scroll bar stands for more. */
const MAX_HEIGHT = 8_000_000;

export interface GridColumn {
  title: string;
  width: number;
  grows?: boolean;
  numeric?: boolean;
  filter?: Child;
}

export interface Sorting {
  column: number;
  descending: boolean;
}

interface Props {
  label: string;
  columns: GridColumn[];
  count: number;
  /** Undefined while the row is being fetched. */
  cells: (index: number) => Child[] | undefined;
  sorting: Sorting | undefined;
  onSort: (sorting: Sorting) => void;
  /** Scrolled to whenever it changes. */
  current: number | undefined;
  isSelected: (index: number) => boolean;
  onPick: (index: number, how: { toggle: boolean; extend: boolean }) => void;
  onOpen?: (index: number) => void;
  onMenu?: (index: number, event: MouseEvent) => void;
  /** Shown under the titles when there are no rows. */
  blank?: Child;
}

const sizeOf = ({ width, grows }: GridColumn) => ({ flex: `${grows ? width : 0} 0 ${width}px` });

export class Grid extends Component<Props> {
  private readonly resizes = new ResizeObserver(redraw);
  /** In the full height of all rows. */
  private top = 0;
  private scrollTop = 0;
  private room = 0;
  private shown: number | undefined;

  override componentDidMount(): void {
    this.base.scrollTop = 0;
    this.resizes.observe(this.base);
  }

  override componentWillUnmount(): void {
    this.resizes.disconnect();
  }

  override componentDidUpdate(): void {
    const { current } = this.props;
    const room = this.base.clientHeight - (this.base.firstElementChild as HTMLElement).offsetHeight;
    if (room !== this.room) redraw();
    this.room = room;
    if (current !== undefined && current !== this.shown)
      this.scrollTo(clamp(this.top, (current + 1) * ROW_HEIGHT - room, current * ROW_HEIGHT));
    this.shown = current;
  }

  private get stretch(): number {
    const full = this.props.count * ROW_HEIGHT;
    return full > MAX_HEIGHT ? (full - this.room) / (MAX_HEIGHT - this.room) : 1;
  }

  private scrollTo(top: number): void {
    this.top = clamp(top, 0, this.props.count * ROW_HEIGHT - this.room);
    this.base.scrollTop = this.top / this.stretch;
    this.scrollTop = this.base.scrollTop;
    redraw();
  }

  private onScroll(): void {
    if (this.base.scrollTop === this.scrollTop) return;
    this.scrollTop = this.base.scrollTop;
    this.top = this.scrollTop * this.stretch;
  }

  private onWheel(event: WheelEvent): void {
    if (this.stretch === 1 || Math.abs(event.deltaX) > Math.abs(event.deltaY)) return;
    event.preventDefault();
    this.scrollTo(this.top + event.deltaY * (event.deltaMode ? ROW_HEIGHT : 1));
  }

  private onKey(event: KeyboardEvent): void {
    const { current = -1, count, onPick, onOpen } = this.props;
    if (event.target !== this.base || count === 0) return;
    const page = Math.floor(this.room / ROW_HEIGHT);
    const steps: Record<string, number> = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -page,
      PageDown: page,
      Home: -count,
      End: count,
    };
    const step = steps[event.key];
    if (event.key === "Enter" && current >= 0) onOpen?.(current);
    if (step === undefined) return;
    event.preventDefault();
    onPick(clamp(current + step, 0, count - 1), { toggle: false, extend: event.shiftKey });
  }

  private heading(column: GridColumn, place: number) {
    const { sorting, onSort } = this.props;
    const isSorted = sorting?.column === place;
    const descending = isSorted ? !sorting.descending : column.numeric === true;
    return (
      <div
        role="columnheader"
        aria-sort={isSorted ? (sorting.descending ? "descending" : "ascending") : undefined}
        class={classes(column.numeric && "numeric")}
        style={sizeOf(column)}
      >
        <button type="button" onClick={() => onSort({ column: place, descending })}>
          {column.title}
          {isSorted && <Icon name={sorting.descending ? "down" : "up"} />}
        </button>
        {column.filter}
      </div>
    );
  }

  private row(index: number) {
    const { columns, cells, isSelected, onPick, onOpen, onMenu } = this.props;
    const contents = cells(index);
    return (
      <div
        key={index}
        role="row"
        aria-rowindex={index + 2}
        aria-selected={`${isSelected(index)}`}
        class={classes("grid-row", !contents && "waiting")}
        style={{ top: this.scrollTop + index * ROW_HEIGHT - this.top, height: ROW_HEIGHT }}
        onClick={(event) =>
          onPick(index, { toggle: event.ctrlKey || event.metaKey, extend: event.shiftKey })
        }
        onDblClick={() => onOpen?.(index)}
        onContextMenu={(event) => onMenu?.(index, event)}
      >
        {columns.map((column, place) => (
          <div
            role="gridcell"
            class={classes(column.numeric && "numeric")}
            style={sizeOf(column)}
            onPointerMove={({ currentTarget: cell }) => {
              cell.title = cell.scrollWidth > cell.clientWidth ? cell.textContent : "";
            }}
          >
            {contents?.[place]}
          </div>
        ))}
      </div>
    );
  }

  render() {
    const { label, columns, count, blank } = this.props;
    const minWidth = columns.reduce((sum, { width }) => sum + width, 0);
    const first = clamp(Math.floor(this.top / ROW_HEIGHT) - OVERSCAN, 0, count);
    const shown = Math.min(Math.ceil(this.room / ROW_HEIGHT) + 2 * OVERSCAN, count - first);
    return (
      <div
        class="grid"
        role="grid"
        aria-label={label}
        aria-rowcount={count + 1}
        tabIndex={0}
        onScroll={() => this.onScroll()}
        onWheel={(event) => this.onWheel(event)}
        onKeyDown={(event) => this.onKey(event)}
      >
        <div key="head" class="grid-head" role="row" style={{ minWidth }}>
          {columns.map((column, place) => this.heading(column, place))}
        </div>
        <div
          key="body"
          class="grid-body"
          style={{ minWidth, height: Math.min(count * ROW_HEIGHT, MAX_HEIGHT) }}
        >
          {Array.from({ length: shown }, (_, i) => this.row(first + i))}
        </div>
        {count === 0 && blank}
      </div>
    );
  }
}
