// What a click does on the Label screen: adds a point, adds a corner to a polygon, or erases.

import { isOn } from "../../map/marks.js";
import { button, Segments } from "../../ui/controls.js";
import { element } from "../../ui/dom.js";

const HINTS = {
  point: "Click the map to label a site with the chosen class.",
  polygon: "Click each corner, and then the first or the last again to finish.",
  erase: "Click a label to remove it.",
};

export class LabelTools {
  #tool = new Segments("Tool", { point: "Point", polygon: "Polygon", erase: "Erase" }, () =>
    this.cancel(),
  );
  #hint = element("p.hint");
  #finish = button("Finish polygon", () => this.finish(), "primary");
  #draftButtons = element(
    "div.buttons",
    this.#finish,
    button("Discard", () => this.cancel()),
  );
  #corners = [];

  /**
   * `add(places)` labels a point or a polygon, `erase(at)` removes a label, and `colour()` is the
   * chosen class's.
   */
  constructor(map, { add, erase, colour }) {
    Object.assign(this, { map, add, erase, colour });
    this.element = element("div.stack.tight", this.#tool.element, this.#hint, this.#draftButtons);
    this.cancel();
  }

  get isErasing() {
    return this.#tool.value === "erase";
  }

  pick(at) {
    if (this.isErasing) return this.erase(at);
    if (this.#tool.value === "point") return this.add([at]);

    const isOnEnd =
      this.#corners.length > 0 &&
      [this.#corners[0], this.#corners.at(-1)].some((corner) => isOn(this.map.camera, corner, at));
    if (isOnEnd) this.finish();
    else this.#setCorners([...this.#corners, { lon: at.lon, lat: at.lat }]);
  }

  finish() {
    if (this.#corners.length < 3) return;
    this.add(this.#corners);
    this.cancel();
  }

  cancel() {
    this.#setCorners([]);
  }

  /** Gives whether there was one to take back. */
  removeLastCorner() {
    if (this.#corners.length === 0) return false;
    this.#setCorners(this.#corners.slice(0, -1));
    return true;
  }

  #setCorners(corners) {
    if (corners.length === 0 && this.#draftButtons.contains(document.activeElement)) {
      this.map.canvas.focus();
    }
    this.#corners = corners;
    this.#hint.textContent = HINTS[this.#tool.value];
    this.#draftButtons.hidden = corners.length === 0;
    this.#finish.disabled = corners.length < 3;

    const outline =
      corners.length > 1 ? [{ rings: [corners], colour: this.colour(), isOpen: true }] : [];
    this.map.setMarks("draft", [
      ...outline,
      ...corners.map((corner) => ({ kind: "corner", ...corner })),
    ]);
  }
}
