// The places that a search is to be like or unlike: as a list, and as pins on the map.

import { navigate } from "../../address.js";
import { placeNames } from "../../api.js";
import { formatPlace } from "../../format.js";
import { iconButton } from "../../ui/controls.js";
import { element, setChildrenKeepingFocus } from "../../ui/dom.js";
import { rowButton, words } from "../../ui/lists.js";

const KINDS = { like: { relation: "Like", sign: "+" }, unlike: { relation: "Unlike", sign: "−" } };

function anchorsOf(view) {
  return Object.keys(KINDS).flatMap((kind) => view[kind].map((site) => ({ kind, ...site })));
}

/** The view's places, less one. */
export function without(view, { lon, lat, year }) {
  const isOther = (site) => site.lon !== lon || site.lat !== lat || site.year !== year;
  return { like: view.like.filter(isOther), unlike: view.unlike.filter(isOther) };
}

export class Anchors {
  element = element("ul.rows.anchors", { "aria-label": "Chosen places" });
  #names = new Map();
  #view = null;

  constructor(table, stage) {
    this.table = table;
    this.stage = stage;
  }

  update(view) {
    this.#view = view;
    this.stage.map.setMarks("anchors", anchorsOf(view));
    this.#list();
  }

  /** Until this is done, a place is called by its coordinates. */
  async name() {
    const unnamed = anchorsOf(this.#view).filter((site) => !this.#names.has(formatPlace(site)));
    if (unnamed.length === 0) return;
    const names = await placeNames(this.table, unnamed);
    for (const [index, site] of unnamed.entries()) this.#names.set(formatPlace(site), names[index]);
    this.#list();
  }

  #list() {
    const items = anchorsOf(this.#view).map((site) => this.#item(site));
    setChildrenKeepingFocus(this.element, items);
  }

  #item(site) {
    const { relation, sign } = KINDS[site.kind];
    const known = this.#names.get(formatPlace(site));
    const name = known ?? formatPlace(site);
    const place = known ? formatPlace(site) : "this place";
    const year = site.year === null ? "" : ` in ${site.year}`;
    return element(
      "li",
      rowButton(
        () => this.stage.visit(site),
        element(`span.number.${site.kind}`, { "aria-hidden": "true" }, sign),
        words(name, `${relation} ${place}${year}`),
      ),
      iconButton("close", `Remove ${name}`, () => navigate(without(this.#view, site))),
    );
  }
}
