import { type Child, h } from "preact";
import { colorOf } from "../base/colors";
import { classes } from "../base/format";
import { Icon, type IconName } from "./icon";

interface ButtonProps {
  text?: string;
  icon?: IconName;
  title?: string;
  primary?: boolean;
  quiet?: boolean;
  pressed?: boolean;
  disabled?: boolean;
  /** Without it, the button submits its form. */
  onClick?: (event: MouseEvent) => void;
}

export function Button({
  text,
  icon,
  title,
  primary,
  quiet,
  pressed,
  disabled,
  onClick,
}: ButtonProps) {
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={classes("button", primary && "primary", quiet && "quiet", !text && "square")}
      title={title}
      aria-label={title}
      aria-pressed={pressed === undefined ? undefined : `${pressed}`}
      disabled={disabled}
      onClick={onClick}
    >
      {icon && <Icon name={icon} />}
      {text}
    </button>
  );
}

interface SelectProps {
  label: string;
  value: string | number;
  options: (readonly [value: string | number, text: string])[];
  onChange: (value: string) => void;
}

export function Select({ label, value, options, onChange }: SelectProps) {
  return (
    <select
      aria-label={label}
      title={label}
      value={`${value}`}
      onChange={(event) => onChange(event.currentTarget.value)}
    >
      {options.map(([one, text]) => (
        <option key={one} value={`${one}`}>
          {text}
        </option>
      ))}
    </select>
  );
}

export function Checkbox(props: {
  label: string;
  checked: boolean;
  disabled?: boolean;
  title?: string;
  onChange: (checked: boolean) => void;
}) {
  return (
    <label class={classes("checkbox", props.disabled && "muted")} title={props.title}>
      <input
        type="checkbox"
        checked={props.checked}
        disabled={props.disabled}
        onChange={(event) => props.onChange(event.currentTarget.checked)}
      />
      {props.label}
    </label>
  );
}

interface TextBoxProps {
  label: string;
  value: string;
  placeholder?: string;
  title?: string;
  invalid?: boolean;
  onInput?: (value: string) => void;
  /** Called on Enter, or on leaving the box. */
  onCommit?: (value: string) => void;
}

export function TextBox({
  label,
  value,
  placeholder,
  title,
  invalid,
  onInput,
  onCommit,
}: TextBoxProps) {
  return (
    <input
      class={classes("field", invalid && "invalid")}
      aria-label={label}
      autocomplete="off"
      {...{ placeholder, title }}
      {...(onInput ? { value } : { defaultValue: value, key: value })}
      onInput={(event) => onInput?.(event.currentTarget.value)}
      onChange={(event) => onCommit?.(event.currentTarget.value)}
    />
  );
}

interface TabsProps<Key> {
  label: string;
  value: Key | undefined;
  options: (readonly [key: Key, text: string])[];
  onChange: (key: Key) => void;
}

export function Tabs<Key extends string>({ label, value, options, onChange }: TabsProps<Key>) {
  return (
    <div class="tabs" role="tablist" aria-label={label}>
      {options.map(([key, text]) => (
        <button
          key={key}
          type="button"
          role="tab"
          aria-selected={`${key === value}`}
          onClick={() => onChange(key)}
        >
          {text}
        </button>
      ))}
    </div>
  );
}

export function Swatch({ event }: { event: Parameters<typeof colorOf>[0] }) {
  return <i class="swatch" style={{ background: colorOf(event) }} />;
}

/** A list of names and values. Those without a value are left out. */
export function Facts({ facts }: { facts: [name: string, value: Child][] }) {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value !== undefined && value !== false && value !== "")
        .map(([name, value]) => (
          <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** A few figures that are meant to be read first. */
export function Figures({ figures }: { figures: [name: string, value: string | false][] }) {
  return (
    <dl class="figures">
      {figures
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

interface SplitterProps {
  label: string;
  /** A vertical line grows `value` to the right; a horizontal one, upward. */
  vertical?: boolean;
  value: number;
  style?: { left: number };
  onChange: (value: number) => void;
}

const KEY_STEP = 20;
let grip = { at: 0, value: 0 };

export function Splitter({ label, vertical, value, style, onChange }: SplitterProps) {
  const along = (event: PointerEvent) => (vertical ? event.clientX : -event.clientY);
  return (
    <hr
      class={classes("splitter", vertical && "vertical")}
      aria-label={label}
      aria-orientation={vertical ? "vertical" : "horizontal"}
      aria-valuenow={value}
      tabIndex={0}
      style={style}
      onPointerDown={(event) => {
        event.preventDefault();
        event.currentTarget.setPointerCapture(event.pointerId);
        grip = { at: along(event), value };
      }}
      onPointerMove={(event) => {
        if (event.currentTarget.hasPointerCapture(event.pointerId))
          onChange(grip.value + along(event) - grip.at);
      }}
      onKeyDown={(event) => {
        if (!event.key.startsWith("Arrow")) return;
        event.preventDefault();
        onChange(value + (/Up|Right/.test(event.key) ? KEY_STEP : -KEY_STEP));
      }}
    />
  );
}
