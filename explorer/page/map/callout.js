// A card on the map with a chosen site's values, which stays after a tap.

import { navigate, navigateToSimilar } from "../address.js";
import { placeNames } from "../api.js";
import { formatPlace, formatValue } from "../format.js";
import { button, iconButton } from "../ui/controls.js";
import { byId, element, setChildren } from "../ui/dom.js";
import { valueList, words } from "../ui/lists.js";
import { clamp } from "./camera.js";

export class Callout {
  #element = byId("callout");
  #site = null;

  constructor(map) {
    this.map = map;
    map.on("draw", () => this.#place());
    document.addEventListener("keydown", (event) => event.key === "Escape" && this.close());
  }

  /** `values` are `[title, value]`. If `table` is null, the site may be of any table. */
  async open(site, values, table, year) {
    const { lon, lat } = site;
    const actions = [
      table?.dimension > 0 && button("Find similar", () => navigateToSimilar(site, year)),
      table && button("Inspect", () => navigate({ screen: "inspect", site: { lon, lat } })),
    ];
    const pairs = values.map(([title, value]) => [title, formatValue(value)]);
    const heading = words(formatPlace(site));

    setChildren(
      this.#element,
      element(
        "header",
        heading,
        iconButton("close", "Close", () => this.close()),
      ),
      pairs.length > 0 && valueList(pairs),
      table && element("div.buttons", actions),
    );
    this.#site = site;
    this.#element.hidden = false;
    this.map.setMarks("callout", [{ kind: "corner", lon, lat }]);
    this.#place();

    const [name] = table ? await placeNames(table, [site]) : [];
    if (!name) return;
    heading.replaceWith(words(name, formatPlace(site)));
    this.#place();
  }

  close() {
    if (this.#site === null) return;
    if (this.#element.contains(document.activeElement)) this.map.canvas.focus();
    this.#site = null;
    this.#element.hidden = true;
    this.map.setMarks("callout", []);
  }

  /** Above its site if there is room, and never off the map. */
  #place() {
    if (this.#site === null) return;
    const { camera } = this.map;
    const { left, top } = camera.screenOf(this.#site);
    const { offsetWidth: width, offsetHeight: height, style } = this.#element;
    const wanted = top > height + 20 ? top - height - 12 : top + 12;
    style.left = `${clamp(left - width / 2, 8, camera.width - width - 8)}px`;
    style.top = `${clamp(wanted, 8, camera.height - height - 8)}px`;
  }
}
