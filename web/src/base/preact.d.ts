// Strict types for the part of Preact that the viewer uses. Those that come with Debian's Preact 8
// predate strict TypeScript.
declare module "preact" {
  export type Child = JSX.Element | string | number | boolean | null | undefined | Child[];

  export function h(type: unknown, props: object | null, ...children: Child[]): JSX.Element;
  export function render(node: JSX.Element, parent: Element): void;
  export const options: { event?: (event: Event) => Event };

  export abstract class Component<Props = object> {
    props: Props;
    base: HTMLElement;
    forceUpdate(): void;
    componentDidMount?(): void;
    componentDidUpdate?(): void;
    componentWillUnmount?(): void;
    abstract render(): JSX.Element | null;
  }
}

declare namespace JSX {
  interface Element {
    readonly nodeName: unknown;
  }
  interface ElementAttributesProperty {
    props: unknown;
  }
  interface ElementChildrenAttribute {
    children: unknown;
  }
  interface IntrinsicAttributes {
    key?: string | number;
  }

  type EventName =
    | `Pointer${"Down" | "Move" | "Up" | "Leave" | "Cancel"}`
    | `Key${"Down" | "Up"}`
    | `${"Click" | "DblClick" | "ContextMenu" | "Wheel" | "Scroll" | "Close"}`
    | `${"Input" | "Change" | "Submit" | "Focus" | "Blur"}`;

  type Handlers<Target> = {
    [Name in EventName as `on${Name}`]?: (
      event: HTMLElementEventMap[Lowercase<Name>] & { currentTarget: Target },
    ) => void;
  };

  type Properties<Target> = {
    [Name in keyof Target as Target[Name] extends string | number | boolean | null
      ? Exclude<Name, `${"inner" | "outer"}HTML`>
      : never]?: Target[Name];
  };

  interface Common<Target> extends IntrinsicAttributes {
    class?: string;
    style?: { [Name in keyof CSSStyleDeclaration]?: string | number };
    ref?: (element: Target | null) => void;
    children?: import("preact").Child;
  }

  type Html = {
    [Tag in keyof HTMLElementTagNameMap]: Common<HTMLElementTagNameMap[Tag]> &
      Handlers<HTMLElementTagNameMap[Tag]> &
      (Tag extends "form" ? object : Properties<HTMLElementTagNameMap[Tag]>);
  };

  interface IntrinsicElements extends Html {
    svg: Common<SVGSVGElement> & { viewBox: string };
    path: { d: string };
  }
}
