// What floats above the page: a menu, a dialog and a notice.
import { messageOf } from "../api/client";
import { redraw } from "../base/redraw";

export interface MenuItem {
  label: string;
  key?: string;
  run: () => void;
}

/** Items that do not apply are false; "-" draws a line. */
export type MenuEntry = MenuItem | "-" | false | undefined;

const NOTICE_MS = 6000;

class Shell {
  menu: { x: number; y: number; entries: MenuEntry[] } | undefined;
  dialog: (() => JSX.Element) | undefined;
  notice: { text: string; failed: boolean } | undefined;
  private noticeTimer = 0;

  openMenu(event: MouseEvent, entries: MenuEntry[]): void {
    event.preventDefault();
    event.stopPropagation();
    this.menu = { x: event.clientX, y: event.clientY, entries };
  }

  closeDialog = (): void => {
    this.dialog = undefined;
    redraw();
  };

  tell(text: string, failed = false): void {
    this.notice = { text, failed };
    clearTimeout(this.noticeTimer);
    this.noticeTimer = setTimeout(() => {
      this.notice = undefined;
      redraw();
    }, NOTICE_MS);
    redraw();
  }

  /** Lets an action run on, and tells the user if it fails. */
  attempt(action: Promise<unknown>): void {
    action.then(redraw, (cause) => this.tell(messageOf(cause), true));
  }

  copy(text: string): void {
    this.attempt(navigator.clipboard.writeText(text).then(() => this.tell("Copied.")));
  }
}

export const shell = new Shell();
