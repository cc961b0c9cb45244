// Makes a chart's SVG respond: to the mouse, to a tap and to keys.
//
// A mark is a group with a `<title>`, or one that `data-chooses` a series. Choosing one dims each
// group whose `data-series` lacks it.

import { DIRECTIONS, nearestTo, nextFrom } from "./nearest.js";
import { dropKeptTip, keepTip, moveKeptTip, showTip } from "./tip.js";

/** In the chart's own pixels: how far a tap may miss a mark, and how far Shift and an arrow go. */
const MARK_REACH = 36;
const MARK_STRIDE = 160;

export class Chart {
  #svg;
  #outline;
  /** Each mark's text. */
  #texts = new Map();
  #marks;
  #cachedCentres = null;
  /** The index of the mark that was last picked, or -1. */
  #current = -1;
  #series = null;

  constructor(holder) {
    const svg = holder.querySelector("svg");
    this.#svg = svg;

    // The browser would show a title too, and late.
    for (const title of svg.querySelectorAll("g > title")) {
      this.#texts.set(title.parentNode, title.textContent);
      title.remove();
    }
    for (const chooser of svg.querySelectorAll("[data-chooses]")) {
      if (!this.#texts.has(chooser.firstElementChild)) {
        this.#texts.set(chooser, chooser.textContent.trim());
      }
    }
    this.#marks = [...this.#texts.keys()];

    this.#outline = document.createElementNS(svg.namespaceURI, "rect");
    this.#outline.classList.add("picked");

    svg.addEventListener("pointermove", (event) => {
      if (event.pointerType === "touch") return;
      showTip(this.#texts.get(this.#markRound(event.target)), event);
    });
    svg.addEventListener("pointerleave", () => showTip(null));
    svg.addEventListener("click", (event) => this.#onClick(event));
    svg.addEventListener("keydown", (event) => this.#onKey(event));
    holder.addEventListener("scroll", moveKeptTip);
  }

  /** Picks the mark with some text, if this chart has it and is the layout that is shown. */
  reveal(text) {
    const index = this.#marks.findIndex((mark) => this.#texts.get(mark) === text);
    if (index < 0 || !this.#isShown()) return false;
    this.#choose(null);
    this.#pick(index);
    return true;
  }

  #isShown() {
    return this.#svg.getClientRects().length > 0;
  }

  #markRound(element) {
    let mark = element;
    while (mark && !this.#texts.has(mark)) mark = mark.parentNode;
    return mark;
  }

  /** They are measured when first needed, as a layout that is hidden has no sizes. */
  #centres() {
    if (!this.#cachedCentres) {
      const boxes = this.#marks.map((mark) => mark.getBBox());
      this.#cachedCentres = {
        xs: boxes.map((box) => box.x + box.width / 2),
        ys: boxes.map((box) => box.y + box.height / 2),
      };
    }
    return this.#cachedCentres;
  }

  #onClick(event) {
    let index = this.#marks.indexOf(this.#markRound(event.target));
    if (index < 0) {
      const toChart = this.#svg.getScreenCTM().inverse();
      const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(toChart);
      index = nearestTo(this.#centres(), at, MARK_REACH);
    }

    if (index < 0) {
      dropKeptTip();
      this.#choose(null);
    } else if (!this.#toggleSeriesOf(index)) {
      this.#pick(index);
    }
  }

  #onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || this.#marks.length === 0) return;

    if (Object.hasOwn(DIRECTIONS, event.key)) {
      const stride = event.shiftKey ? MARK_STRIDE : 0;
      const next = () => nextFrom(this.#centres(), this.#current, DIRECTIONS[event.key], stride);
      this.#pick(this.#current < 0 ? 0 : next());
    } else if (event.key === "Enter" || event.key === " ") {
      this.#pick(Math.max(this.#current, 0));
      this.#toggleSeriesOf(this.#current);
    } else if (event.key === "Escape") {
      this.#choose(null);
    } else {
      return;
    }
    event.preventDefault();
  }

  #pick(index) {
    const mark = this.#marks[index];
    const locate = () => {
      const box = mark.getBoundingClientRect();
      const shown = this.#svg.parentNode.getBoundingClientRect();
      const isInView = this.#isShown() && box.right > shown.left && box.left < shown.right;
      return isInView ? { x: box.x + box.width / 2, y: box.y + box.height / 2 } : null;
    };
    mark.scrollIntoView({ block: "nearest", inline: "nearest" });
    keepTip(this.#texts.get(mark), locate, () => this.#outline.remove());
    this.#current = index;

    const { x, y, width, height } = mark.getBBox();
    const box = { x: x - 2, y: y - 2, width: width + 4, height: height + 4 };
    for (const [name, value] of Object.entries(box)) this.#outline.setAttribute(name, value);
    this.#svg.append(this.#outline);
  }

  /** Chooses the series that a mark stands for, or lets it go. Returns whether it has one. */
  #toggleSeriesOf(index) {
    const series = this.#marks[index].closest("[data-chooses]")?.dataset.chooses;
    if (series === undefined) return false;
    this.#choose(series === this.#series ? null : series);
    return true;
  }

  #choose(series) {
    this.#series = series;
    for (const group of this.#svg.querySelectorAll("[data-series]")) {
      const isLit = series === null || group.dataset.series.split(" ").includes(series);
      group.classList.toggle("dim", !isLit);
    }
    for (const chooser of this.#svg.querySelectorAll("[data-chooses]")) {
      chooser.classList.toggle("chosen", chooser.dataset.chooses === series);
    }
  }
}
