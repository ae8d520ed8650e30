// The page is a function of the model, drawn at most once a frame. Every DOM event and every reply
// from the server asks for a frame, so no state needs to know who shows it.
let draw: (() => void) | undefined;
let scheduled = false;

export function onRedraw(callback: () => void): void {
  draw = callback;
}

export function redraw(): void {
  if (scheduled) return;
  scheduled = true;
  requestAnimationFrame(() => {
    scheduled = false;
    draw?.();
  });
}
