// The Similar screen's threshold, and how much of the table is above it.

import { adjust } from "../../address.js";
import { counted, formatArea, formatCount, formatShare } from "../../format.js";
import { aboveThreshold } from "../../statements.js";
import { learnOfArea } from "../../tables.js";
import { Answer } from "../../ui/answer.js";
import { element } from "../../ui/dom.js";

/** The map follows the slider at once, but the statement waits for it to rest. */
const REST_MS = 150;

function extent({ records: [{ above, sites, area_above_ha: area, whole_area_ha: whole }] }) {
  const [figure, detail] = whole
    ? [
        formatArea(area ?? 0),
        `${formatShare((area ?? 0) / whole)} of the area, in ${counted(above, "site")}`,
      ]
    : [counted(above, "site"), `${formatShare(above / sites)} of ${formatCount(sites)}`];
  return element("p.total", element("strong", figure), " ", element("span", detail));
}

export class Threshold {
  #slider = element("input", { type: "range", step: "any", "aria-label": "Threshold" });
  #number = element("input", {
    type: "number",
    min: -1,
    max: 1,
    step: "any",
    placeholder: "none",
    "aria-label": "Least similarity",
  });
  #answer = new Answer("Above the threshold", "Measuring");
  #hint = element("p.hint", "Move it to see how much of the map is above it.");
  #timer = null;
  #view = null;

  constructor(table) {
    this.table = table;
    this.#slider.addEventListener("input", () => {
      const isOff = this.#slider.valueAsNumber <= Number(this.#slider.min);
      adjust({ threshold: isOff ? null : this.#slider.valueAsNumber });
    });
    this.#number.addEventListener("change", () => {
      adjust({ threshold: this.#number.value === "" ? null : this.#number.valueAsNumber });
    });
    const controls = element("div.threshold", this.#slider, this.#number);
    this.element = element(
      "div.stack",
      element("div.field", element("span.field-name", "Threshold"), controls, this.#hint),
      this.#answer.element,
    );
  }

  /** Stops work that a view has outdated. */
  expect(view) {
    this.#view = view;
    clearTimeout(this.#timer);
    this.#hint.hidden = view.threshold !== null;
    if (view.threshold === null) this.#answer.hide();
    else this.#answer.expect(aboveThreshold(this.table, view));
  }

  /** The slider spans the legend, in a hundred to a thousand round steps. */
  update(view, { low, max }) {
    const decimals = Math.min(6, 2 - Math.floor(Math.log10(Math.max(max - low, 1e-4))));
    const step = 10 ** -decimals;
    const [min, top] = [low - step, max].map((end) => end.toFixed(decimals));
    Object.assign(this.#slider, { min, max: top, step: step.toFixed(decimals) });
    this.#slider.value = view.threshold ?? min;
    this.#slider.setAttribute("aria-valuetext", view.threshold ?? "none");
    this.#number.value = view.threshold ?? "";

    if (view.threshold === null) return;
    this.#timer = setTimeout(() => this.#measure(view), REST_MS);
  }

  async #measure(view) {
    await learnOfArea(this.table);
    if (this.#view === view) this.#answer.show(aboveThreshold(this.table, view), extent);
  }

  leave() {
    this.#view = null;
    clearTimeout(this.#timer);
    this.#answer.hide();
  }
}
