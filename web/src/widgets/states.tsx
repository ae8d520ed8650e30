// What a view shows in place of its contents.
import { type Child, h } from "preact";
import type { Resource } from "../api/resource";
import { classes } from "../base/format";
import { Button } from "./controls";
import { Icon, type IconName } from "./icon";

interface EmptyProps {
  icon: IconName;
  title: string;
  text?: string;
  failed?: boolean;
  children?: Child;
}

export function Empty({ icon, title, text, failed, children }: EmptyProps) {
  return (
    <div class={classes("state", failed && "failed")} role={failed ? "alert" : undefined}>
      <Icon name={icon} />
      <h2>{title}</h2>
      {text && <p>{text}</p>}
      {children}
    </div>
  );
}

export function Loading({ text, progress }: { text: string; progress?: number | null }) {
  return (
    <output class="state loading">
      <div class={classes("progress", progress == null && "unknown")}>
        <div style={{ width: `${100 * (progress ?? 0.3)}%` }} />
      </div>
      <p>
        {text}
        {progress != null && ` ${Math.floor(100 * progress)} %`}
      </p>
    </output>
  );
}

/** The view of a resource's value, or of its absence. */
export function loaded<Value>(
  resource: Resource<Value>,
  waiting: string,
  view: (value: Value) => JSX.Element,
): JSX.Element {
  if (resource.error !== undefined)
    return (
      <Empty failed icon="warning" title="That did not work" text={resource.error}>
        <Button text="Try again" onClick={() => resource.reload()} />
      </Empty>
    );
  return resource.value === undefined ? <Loading text={waiting} /> : view(resource.value);
}
