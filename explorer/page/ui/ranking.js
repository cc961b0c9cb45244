// A statement's rows as a ranked list of places, with their numbers on the map.

import { placeNames } from "../api.js";
import { formatPlace } from "../format.js";
import { Answer } from "./answer.js";
import { element } from "./dom.js";
import { row, words } from "./lists.js";

export class Ranking extends Answer {
  /**
   * `describe(record)` gives a row's `figure`, and perhaps a `remark`. `mark` is the kind of its
   * mark on the map.
   */
  constructor(stage, { heading, doing, describe, mark = "rank" }, ...controls) {
    super(heading, doing, ...controls);
    Object.assign(this, { stage, describe, mark });
  }

  show(statement) {
    return super.show(statement, ({ records }, options) => this.#list(records, options));
  }

  markStale() {
    super.markStale();
    this.stage.map.setMarks("ranked", []);
  }

  async #list(records, options) {
    if (records.length === 0) return element("p.hint", "There are none.");
    const { map, table } = this.stage;
    const isNamed = table.nameColumn !== null && Object.hasOwn(records[0], table.nameColumn);
    const names = isNamed
      ? records.map((record) => record[table.nameColumn])
      : await placeNames(table, records, options);

    const mark = ({ lon, lat }, index) => ({ kind: this.mark, lon, lat, text: String(index + 1) });
    // The best is drawn last, over the others.
    map.setMarks("ranked", records.map(mark).reverse());

    const item = (record, index) => {
      const { figure, remark } = this.describe(record);
      const place = formatPlace(record);
      const details = [names[index] && place, remark].filter(Boolean);
      return row(
        () => this.#visit(record),
        element(`span.number.${this.mark}`, String(index + 1)),
        words(names[index] || place, details.join(" · ")),
        element("span.figure", figure),
      );
    };
    return element("ol.rows", records.map(item));
  }

  #visit(place) {
    this.stage.visit(place);
    // Enter then labels it.
    if (this.mark === "suggestion") this.stage.map.canvas.focus();
  }
}
