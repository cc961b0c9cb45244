// A ranked list of places, and the numbered marks that go with it on the map.

import { call, isAbort } from "../api.js";
import { formatPlace } from "../format.js";
import { element } from "./dom.js";

/** What the gazetteer calls some sites of a table. A site that it cannot name gets null. */
export async function placeNames(table, sites, options) {
  const points = sites.map(({ lon, lat }) => [lon, lat]);
  try {
    return (await call("place_names", { table: table.name, points }, options)).names;
  } catch (error) {
    if (isAbort(error)) throw error;
    return sites.map(() => null);
  }
}

/** A name for each row: its own if the table has one, or else the gazetteer's. */
export async function namesOf(table, rows, options) {
  if (table.nameColumn === null) return placeNames(table, rows, options);
  return rows.map((row) => row[table.nameColumn]);
}

/** Each place has `lon`, `lat`, `name`, `figure`, and perhaps a `remark`. */
export function ranking(places, choose) {
  if (places.length === 0) return element("p.hint", "There are none.");
  const item = (place, index) => {
    const details = [place.name && formatPlace(place, 2), place.remark].filter(Boolean);
    const words = element(
      "span.words",
      element("span.name", place.name || formatPlace(place)),
      element("span.detail", details.join(" · ")),
    );
    const parts = [
      element("span.rank", String(index + 1)),
      words,
      element("span.figure", place.figure),
    ];
    return element(
      "li",
      element("button.row", { type: "button", onclick: () => choose(place) }, parts),
    );
  };
  return element("ol.rows", places.map(item));
}

export function rankMarks(places, kind = "rank") {
  const mark = ({ lon, lat }, index) => ({ kind, lon, lat, text: String(index + 1) });
  // The best is drawn last, over the others.
  return places.map(mark).reverse();
}
