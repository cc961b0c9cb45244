// Predicted against measured, with a brush that picks rows by a mouse, a finger or keys.
//
// Places in the plot are shares of its side, from its bottom left corner.

import { INK, parseColour } from "./colours.js";
import { axisLabels, clamp, create, oncePerFrame, placedLabel, roundTicks } from "./elements.js";
import { DIRECTIONS } from "./nearest.js";

/** The side of the plot's canvas. It is about twice the size that it is shown at. */
const PLOT_PIXELS = 760;
const PLOT_TICKS = 6;

/** The brush that the first key makes, and how far each key moves it or one of its edges. */
const FIRST_BRUSH = { left: 0.4, right: 0.6, bottom: 0.4, top: 0.6 };
const BRUSH_STEP = 0.05;

export class Scatter {
  #canvas = create("canvas", {
    width: PLOT_PIXELS,
    height: PLOT_PIXELS,
    tabindex: 0,
    role: "application",
    "aria-label":
      "Predicted against measured. Arrow keys move a brush, with Shift they size it, and Escape clears it.",
  });
  #box = create("div", { class: "brush", hidden: "" });
  #xTicks = create("div", { class: "across" });
  #yTicks = create("div", { class: "upwards" });
  #scores = create("div", { class: "labels" });

  #isHeldOut;
  #colours;
  #onPick;
  #range;
  #xs;
  #ys;
  #brush = null;
  /** For each row, whether it was in the last brush. Null if there was none. */
  #picked = null;

  #applyBrush = oncePerFrame(() => {
    const brush = this.#brush;
    const holds = (x, y) =>
      x >= brush.left && x <= brush.right && y >= brush.bottom && y <= brush.top;
    this.#picked = brush && Uint8Array.from(this.#xs, (x, row) => holds(x, this.#ys[row]));
    this.#draw();
    this.#onPick(this.#picked);
  });

  /** `colours` are those of rows in the folds, and of rows held out. */
  constructor(isHeldOut, colours, onPick) {
    this.#isHeldOut = isHeldOut;
    this.#colours = colours.map(parseColour);
    this.#onPick = onPick;

    this.element = create(
      "div",
      { class: "scatter" },
      create("span", { class: "y-title" }, "Predicted"),
      this.#yTicks,
      create("div", { class: "plot" }, this.#canvas, this.#box, this.#scores),
      this.#xTicks,
      create("span", { class: "x-title" }, "Measured"),
    );
    this.#listenToPointer();
    this.#canvas.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /** Shows other values of the same rows. Those that were picked stay so, wherever they go. */
  show({ range, scores }, measured, predicted) {
    const [low, high] = range;
    this.#range = range;
    this.#xs = measured.map((value) => (value - low) / (high - low));
    this.#ys = predicted.map((value) => (value - low) / (high - low));
    this.#brush = null;

    this.#xTicks.replaceChildren(...axisLabels(low, high, PLOT_TICKS, "left"));
    this.#yTicks.replaceChildren(...axisLabels(low, high, PLOT_TICKS, "bottom"));
    // The scores go in the two corners that are furthest from the diagonal.
    const corners = [
      { left: "8px", top: "4px" },
      { right: "8px", bottom: "4px" },
    ];
    this.#scores.replaceChildren(
      ...scores.map(([text, color], n) => placedLabel("score", text, { color, ...corners[n] })),
    );
    this.#draw();
  }

  #setBrush(brush) {
    this.#brush = brush;
    this.#applyBrush();
  }

  #listenToPointer() {
    const canvas = this.#canvas;
    const placeOf = (event) => {
      const box = canvas.getBoundingClientRect();
      return {
        x: clamp((event.clientX - box.left) / box.width, 0, 1),
        y: clamp((box.bottom - event.clientY) / box.height, 0, 1),
      };
    };

    let start = null;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      start = placeOf(event);
      this.#setBrush(null);
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!start) return;
      const { x, y } = placeOf(event);
      // A hand shakes as it taps.
      if (!this.#brush && Math.hypot(x - start.x, y - start.y) < 0.015) return;
      this.#setBrush({
        left: Math.min(start.x, x),
        right: Math.max(start.x, x),
        bottom: Math.min(start.y, y),
        top: Math.max(start.y, y),
      });
    });
    canvas.addEventListener("lostpointercapture", () => {
      start = null;
    });
  }

  #onKey(event) {
    if (event.key === "Escape") return this.#setBrush(null);
    const isArrow = Object.hasOwn(DIRECTIONS, event.key);
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (!isArrow && event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    if (!this.#brush) return this.#setBrush(FIRST_BRUSH);
    if (!isArrow) return;

    const [across, down] = DIRECTIONS[event.key];
    const shifted = (low, high, steps) => {
      // With Shift, only the right edge or the top one moves.
      if (event.shiftKey) return [low, clamp(high + steps * BRUSH_STEP, low + BRUSH_STEP, 1)];
      const shift = clamp(steps * BRUSH_STEP, -low, 1 - high);
      return [low + shift, high + shift];
    };
    const [left, right] = shifted(this.#brush.left, this.#brush.right, across);
    const [bottom, top] = shifted(this.#brush.bottom, this.#brush.top, -down);
    this.#setBrush({ left, right, bottom, top });
  }

  #draw() {
    const context = this.#canvas.getContext("2d");
    context.putImageData(this.#dots(), 0, 0);

    context.globalCompositeOperation = "destination-over";
    context.fillStyle = "#dee0e3";
    const [low, high] = this.#range;
    for (const tick of roundTicks(low, high, PLOT_TICKS)) {
      const along = (PLOT_PIXELS * (tick - low)) / (high - low);
      context.fillRect(along - 1, 0, 2, PLOT_PIXELS);
      context.fillRect(0, PLOT_PIXELS - along - 1, PLOT_PIXELS, 2);
    }

    context.globalCompositeOperation = "source-over";
    Object.assign(context, { strokeStyle: "#2229", lineWidth: 2 });
    context.stroke(new Path2D(`M 0 ${PLOT_PIXELS} L ${PLOT_PIXELS} 0`));

    this.#box.hidden = !this.#brush;
    if (this.#brush) {
      const { left, right, bottom, top } = this.#brush;
      const insets = [1 - top, 1 - right, bottom, left];
      this.#box.style.inset = insets.map((share) => `${100 * share}%`).join(" ");
    }
  }

  /** The more dots there are, the smaller and fainter each is. */
  #dots() {
    const count = this.#xs.length;
    const [radius, opacity] = count <= 1000 ? [6, 0.7] : count <= 20_000 ? [3, 0.45] : [1, 0.3];
    const image = new ImageData(PLOT_PIXELS, PLOT_PIXELS);
    const words = new Uint32Array(image.data.buffer);

    // Rows that are held out go over the others, and those that are picked over all.
    for (const [layer, colour] of [...this.#colours, INK].entries()) {
      for (let row = 0; row < count; row++) {
        if ((this.#picked?.[row] ? 2 : this.#isHeldOut[row]) !== layer) continue;
        const x = Math.round(this.#xs[row] * PLOT_PIXELS);
        const y = Math.round((1 - this.#ys[row]) * PLOT_PIXELS);
        if (!Number.isNaN(x + y)) addDot(words, y * PLOT_PIXELS + x, radius, colour, opacity);
      }
    }
    return image;
  }
}

/** A pixel has the last dot's colour, and the opacity of them all together. */
function addDot(words, centre, radius, colour, opacity) {
  for (let dy = -radius; dy <= radius; dy++) {
    for (let dx = -radius; dx <= radius; dx++) {
      if (dx * dx + dy * dy > radius * radius + 1) continue;
      const pixel = centre + dy * PLOT_PIXELS + dx;
      const alpha = words[pixel] >>> 24;
      words[pixel] = ((alpha + opacity * (255 - alpha)) << 24) | (colour & 0xffffff);
    }
  }
}
