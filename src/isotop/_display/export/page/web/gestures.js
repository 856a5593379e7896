// Turns the mouse, fingers and keys into what they mean. Positions are the window's pixels.

/**
 * @typedef {object} Meanings
 * @property {(across: number, down: number) => void} turn
 * @property {(across: number, down: number) => void} pan
 * @property {(factor: number, x: number, y: number) => void} zoom
 * @property {(at: number[] | null) => void} point
 * @property {(at: number[]) => void} choose
 * @property {(action: string) => void} act
 */

/** The window's keys. @type {Record<string, string>} */
const KEYS = {
  ArrowLeft: "left", ArrowRight: "right", ArrowUp: "up", ArrowDown: "down",
  a: "left", d: "right", w: "up", s: "down",
  "+": "zoom in", "=": "zoom in", "-": "zoom out", _: "zoom out",
  Q: "turn left", q: "turn left", e: "turn right", E: "turn right",
  PageUp: "tilt up", PageDown: "tilt down", t: "top-down", r: "reset", Home: "reset",
  "[": "earlier", "]": "later", End: "now", " ": "play", l: "labels", "?": "help", Escape: "close",
};
/** On the slider, these take the place of the above. @type {Record<string, string>} */
const SLIDER_KEYS = { ArrowLeft: "earlier", ArrowDown: "earlier", ArrowRight: "later", ArrowUp: "later", Home: "first" };
/** A press that moves less than this is a click. */
const SLIP_PIXELS = 5;

/** @param {HTMLElement} canvas @param {Meanings} meanings */
export function listen(canvas, meanings) {
  /** @type {Map<number, number[]>} */
  const pressed = new Map();
  let travelled = 0;

  canvas.addEventListener("pointerdown", (event) => {
    travelled = pressed.size || event.button ? Infinity : 0;
    pressed.set(event.pointerId, [event.clientX, event.clientY]);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    const [x, y, before] = [event.clientX, event.clientY, pressed.get(event.pointerId)];
    if (!before) return meanings.point([x, y]);
    const [across, down] = [x - before[0], y - before[1]];
    const other = [...pressed.values()].find((at) => at !== before);
    pressed.set(event.pointerId, [x, y]);
    travelled += Math.hypot(across, down);
    if (travelled < SLIP_PIXELS) return;
    meanings.point(null);
    if (other) {
      const [was, is] = [before, [x, y]].map((at) => Math.max(Math.hypot(at[0] - other[0], at[1] - other[1]), 1));
      meanings.pan(across / 2, down / 2);
      meanings.zoom(is / was, (x + other[0]) / 2, (y + other[1]) / 2);
    } else if (event.shiftKey || event.buttons > 1) meanings.pan(across, down);
    else meanings.turn(across, down);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (pressed.delete(event.pointerId) && travelled < SLIP_PIXELS) meanings.choose([event.clientX, event.clientY]);
  });
  canvas.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => meanings.point(null));
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      // Some browsers count lines, and a touchpad's pinch comes as a fine wheel with Ctrl.
      const pixels = event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 5 : 1);
      meanings.zoom(Math.exp(-pixels / 500), event.clientX, event.clientY);
    },
    { passive: false },
  );

  addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    const action = (target.id === "slider" && SLIDER_KEYS[event.key]) || KEYS[event.key];
    const pressesButton = event.key === " " && target.matches("button");
    // AltGr, which many keyboards need for brackets, comes as both Ctrl and Alt.
    if (!action || pressesButton || event.ctrlKey !== event.altKey || event.metaKey) return;
    event.preventDefault();
    meanings.act(action);
  });
  for (const button of /** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-action]"))) {
    button.addEventListener("click", () => meanings.act(button.dataset.action ?? ""));
  }
}
