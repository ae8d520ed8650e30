// The tree of row names. Only those on the screen exist.
import { h } from "preact";
import { classes, counted } from "../base/format";
import { shell } from "../model/shell";
import { Icon, type IconName } from "../widgets/icon";
import { rowMenu } from "./menus";
import type { Band, Scene } from "./scene";

const INDENT = 14;
const LABEL_HEIGHT = 26;

const ROLE_ICONS: Record<string, IconName> = {
  host: "host",
  process: "process",
  thread: "thread",
  device: "device",
  core: "device",
  stream: "stream",
  engine: "stream",
  counter: "counter",
};

const idOf = (band: Band): string => `row-${band.pinned ? "pinned-" : ""}${band.row.key}`;

function Label({ scene, band }: { scene: Scene; band: Band }) {
  const { workspace } = scene;
  const { rows } = workspace;
  const { row, pinned } = band;
  const collapsed = rows.isCollapsed(row);
  const isPinned = rows.pinned.includes(row.key);
  const toggle = () => rows.setCollapsed(row, !collapsed);
  const [name, ...notes] = row.label;
  const height = Math.min(band.height - 1, LABEL_HEIGHT);
  // The name of a tall row stays in sight while the row scrolls by.
  const hidden = pinned ? 0 : Math.max(scene.pinnedHeight - band.top, 0);
  const events = row.track?.events ? `\n${counted(row.track.events, "event")}` : "";
  return (
    <div
      id={idOf(band)}
      class={classes("row", row.children.length > 0 && "group", row === rows.current && "current")}
      role="treeitem"
      aria-level={row.level + 1}
      aria-selected={`${row === rows.current}`}
      aria-expanded={row.canCollapse ? `${!collapsed}` : undefined}
      title={row.label.join(" · ") + events}
      style={{ top: band.top, height: band.height }}
      onClick={() => {
        rows.current = row;
        if (row.children.length > 0) toggle();
      }}
      onContextMenu={(event) => {
        rows.current = row;
        shell.openMenu(event, rowMenu(workspace, row));
      }}
    >
      <div
        class="row-line"
        style={{
          height,
          marginTop: Math.min(hidden, band.height - 1 - height),
          paddingLeft: 4 + (pinned ? 0 : row.level * INDENT),
        }}
      >
        <button
          type="button"
          class={classes("twist", !collapsed && "open", !row.canCollapse && "absent")}
          tabIndex={-1}
          aria-label={collapsed ? "Expand" : "Collapse"}
          onClick={(event) => {
            event.stopPropagation();
            toggle();
          }}
        >
          <Icon name="right" />
        </button>
        <Icon name={row.track ? (ROLE_ICONS[row.track.role] ?? "group") : "file"} />
        <span class="row-name">
          {name} <span class="muted">{notes.join(" · ")}</span>
        </span>
        <button
          type="button"
          class={classes("pin", isPinned && "on")}
          tabIndex={-1}
          title={isPinned ? "Unpin" : "Pin to the top"}
          onClick={(event) => {
            event.stopPropagation();
            rows.togglePin(row);
          }}
        >
          <Icon name="pin" />
        </button>
      </div>
    </div>
  );
}

export function Labels({ scene, width }: { scene: Scene; width: number }) {
  const bands = scene.near(0);
  const { rows } = scene.workspace;
  const current = bands.find((band) => band.row === rows.current);
  const labels = (pinned: boolean) =>
    bands
      .filter((band) => band.pinned === pinned)
      .map((band) => <Label key={idOf(band)} scene={scene} band={band} />);
  return (
    <div
      class="labels"
      role="tree"
      aria-label="Rows"
      aria-activedescendant={current && idOf(current)}
      tabIndex={0}
      style={{ width }}
      onContextMenu={(event) =>
        rows.current && shell.openMenu(event, rowMenu(scene.workspace, rows.current))
      }
    >
      <div key="scrolled">{labels(false)}</div>
      <div key="pinned" class="pinned-rows" style={{ height: scene.pinnedHeight }}>
        {labels(true)}
      </div>
    </div>
  );
}
