// Turns a mouse, fingers and keys on an element into the three things that a map does.
// Exported pages inline this file, so it imports nothing.

const TAP_SLOP = { mouse: 4, pen: 6, touch: 10 };
const DOUBLE_TAP_MS = 280;
const DOUBLE_TAP_SLOP = 24;
const KEY_STEP = 64;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5, _: 0.5 };

/**
 * Calls these, each optional, with positions in CSS pixels from the element's top left corner:
 *
 * - `pan(dx, dy, event)`: the picture should move by so much.
 * - `zoom(factor, x, y, event)`: it should grow by that factor, about that point.
 * - `pick(x, y, event)`: a click or a tap; or Enter or Space, at the element's centre.
 * - `doublePick(x, y, event)`: in place of the second of two quick picks. By default, a zoom.
 * - `hover(x, y, event)` and `leave(event)`: a mouse moves over the element, or off it.
 * - `end(event)`: a drag or a pinch is over.
 *
 * If `wheel(event)` returns false, the wheel is left to scroll the page.
 */
export function listenForGestures(element, handlers) {
  listenToPointers(element, handlers);
  listenToWheel(element, handlers);
  listenToKeys(element, handlers);
}

function positionIn(element, event) {
  const box = element.getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

function separation(a, b) {
  return Math.hypot(a.x - b.x, a.y - b.y);
}

function listenToPointers(element, handlers) {
  // Where each pointer that is down was, when the picture last followed it.
  const pointers = new Map();
  const tap = tapCounter(handlers);
  let hasMoved = false;

  element.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, positionIn(element, event));
    hasMoved = pointers.size > 1;
  });

  element.addEventListener("pointermove", (event) => {
    const now = positionIn(element, event);
    const before = pointers.get(event.pointerId);
    if (!before) {
      if (event.pointerType !== "touch") handlers.hover?.(now.x, now.y, event);
      return;
    }

    // A hand shakes as it taps.
    if (!hasMoved && separation(now, before) < (TAP_SLOP[event.pointerType] ?? 4)) return;
    hasMoved = true;

    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    pointers.set(event.pointerId, now);
    if (other) pinch(before, now, other, handlers, event);
    else handlers.pan?.(now.x - before.x, now.y - before.y, event);
  });

  const release = (event) => {
    if (!pointers.delete(event.pointerId) || pointers.size > 0) return;
    if (hasMoved) handlers.end?.(event);
    else if (event.type === "pointerup") tap(positionIn(element, event), event);
  };
  element.addEventListener("pointerup", release);
  element.addEventListener("pointercancel", release);
  element.addEventListener("pointerleave", (event) => {
    if (event.pointerType !== "touch") handlers.leave?.(event);
  });
}

/** One finger has moved while another stays: the picture follows the point between them. */
function pinch(before, now, other, handlers, event) {
  handlers.pan?.((now.x - before.x) / 2, (now.y - before.y) / 2, event);
  const factor = Math.max(separation(now, other), 1) / Math.max(separation(before, other), 1);
  handlers.zoom?.(factor, (now.x + other.x) / 2, (now.y + other.y) / 2, event);
}

/** The first tap picks at once, since waiting to see if a second follows would feel slow. */
function tapCounter(handlers) {
  let last = null;
  return (at, event) => {
    const isSecond =
      last !== null &&
      event.timeStamp - last.time < DOUBLE_TAP_MS &&
      separation(at, last.at) < DOUBLE_TAP_SLOP;
    last = isSecond ? null : { at, time: event.timeStamp };

    if (!isSecond) handlers.pick?.(at.x, at.y, event);
    else if (handlers.doublePick) handlers.doublePick(at.x, at.y, event);
    else handlers.zoom?.(event.shiftKey ? 0.5 : 2, at.x, at.y, event);
  };
}

function listenToWheel(element, handlers) {
  const onWheel = (event) => {
    if (handlers.wheel?.(event) === false) return;
    event.preventDefault();

    // A wheel may count in lines or pages. A trackpad's pinch comes as small steps, with Ctrl.
    const pixels = event.deltaY * [1, 32, 400][event.deltaMode] * (event.ctrlKey ? 3 : 1);
    const doublings = Math.max(-1, Math.min(1, -pixels / 240));
    const { x, y } = positionIn(element, event);
    handlers.zoom?.(2 ** doublings, x, y, event);
  };
  element.addEventListener("wheel", onWheel, { passive: false });
}

function listenToKeys(element, handlers) {
  element.addEventListener("keydown", (event) => {
    if (event.target !== element || event.ctrlKey || event.metaKey || event.altKey) return;
    const { width, height } = element.getBoundingClientRect();

    if (Object.hasOwn(ARROWS, event.key)) {
      const [across, down] = ARROWS[event.key];
      const step = event.shiftKey ? KEY_STEP / 8 : KEY_STEP;
      handlers.pan?.(across * step, down * step, event);
    } else if (Object.hasOwn(ZOOM_KEYS, event.key)) {
      handlers.zoom?.(ZOOM_KEYS[event.key], width / 2, height / 2, event);
    } else if (event.key === "Enter" || event.key === " ") {
      handlers.pick?.(width / 2, height / 2, event);
    } else {
      return;
    }
    event.preventDefault();
  });
}
