// Menus and dialogs.
import { type Child, Component, h } from "preact";
import { type MenuEntry, shell } from "../model/shell";
import { Button } from "./controls";

export class Menu extends Component<{ x: number; y: number; entries: MenuEntry[] }> {
  private readonly opener = document.activeElement;

  override componentDidMount(): void {
    const menu = this.base.firstElementChild as HTMLElement;
    menu.style.left = `${Math.min(this.props.x, innerWidth - menu.offsetWidth - 4)}px`;
    menu.style.top = `${Math.min(this.props.y, innerHeight - menu.offsetHeight - 4)}px`;
    menu.focus();
  }

  private close(): void {
    shell.menu = undefined;
    if (this.opener instanceof HTMLElement) this.opener.focus({ preventScroll: true });
  }

  private press(event: KeyboardEvent): void {
    if (event.key === "Escape" || event.key === "Tab") this.close();
    else if (!/^Arrow(Up|Down)$/.test(event.key)) return;
    event.preventDefault();
    const items = [...this.base.querySelectorAll("button")];
    const place = items.indexOf(document.activeElement as HTMLButtonElement);
    const next = event.key === "ArrowUp" ? Math.max(place, 0) - 1 : (place + 1) % items.length;
    if (shell.menu) items.at(next)?.focus();
  }

  render() {
    return (
      <div
        class="backdrop"
        onPointerDown={(event) => event.target === event.currentTarget && this.close()}
      >
        <div
          class="menu"
          role="menu"
          tabIndex={-1}
          onKeyDown={(event) => this.press(event)}
          onContextMenu={(event) => event.preventDefault()}
        >
          {this.props.entries.map((entry) => {
            if (!entry || entry === "-") return entry && <hr />;
            const choose = () => {
              this.close();
              entry.run();
            };
            return (
              <button type="button" role="menuitem" onClick={choose}>
                {entry.label}
                {entry.key && (
                  <span aria-hidden="true">
                    <kbd>{entry.key}</kbd>
                  </span>
                )}
              </button>
            );
          })}
        </div>
      </div>
    );
  }
}

export class Dialog extends Component<{ title: string; wide?: boolean; children?: Child }> {
  override componentDidMount(): void {
    (this.base as HTMLDialogElement).showModal();
    this.base.querySelector("input")?.focus();
  }

  override componentWillUnmount(): void {
    (this.base as HTMLDialogElement).close();
  }

  render() {
    const { title, wide, children } = this.props;
    return (
      <dialog
        class={wide ? "wide" : undefined}
        aria-label={title}
        onClose={(event) =>
          event.currentTarget.isConnected && !event.currentTarget.open && shell.closeDialog()
        }
      >
        <header>
          <h2>{title}</h2>
          <Button quiet icon="close" title="Close" onClick={shell.closeDialog} />
        </header>
        {children}
      </dialog>
    );
  }
}

export function confirmThen(
  title: string,
  text: string,
  verb: string,
  action: () => Promise<void>,
): void {
  const proceed = () => {
    shell.closeDialog();
    shell.attempt(action());
  };
  shell.dialog = () => (
    <Dialog title={title}>
      <p>{text}</p>
      <footer>
        <Button text="Cancel" onClick={shell.closeDialog} />
        <Button primary text={verb} onClick={proceed} />
      </footer>
    </Dialog>
  );
}
