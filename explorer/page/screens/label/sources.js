// Labels that were imported into the database, which can train the map beside the drawn ones.

import { navigate } from "../../address.js";
import { call } from "../../api.js";
import { counted } from "../../format.js";
import { element, setChildren } from "../../ui/dom.js";

function isSame(a, b) {
  return a.table === b.table && a.column === b.column;
}

export class LabelSources {
  #list = element("div");
  #boxes = [];
  #loading = null;

  element = element(
    "details.sources",
    { hidden: true },
    element("summary", "Use imported labels"),
    this.#list,
  );

  constructor(table) {
    this.table = table;
  }

  /** Asks what there is, the first time. */
  load() {
    this.#loading ??= call("label_sources", { table: this.table.name }).then(
      ({ sources }) => this.#show(sources),
      (error) => {
        this.#loading = null;
        throw error;
      },
    );
    return this.#loading;
  }

  /** Ticks some sources, and gives those of them that still exist. */
  async choose(wanted) {
    if (wanted.length > 0) await this.load();
    for (const { source, box } of this.#boxes) {
      box.checked = wanted.some((each) => isSame(each, source));
    }
    if (wanted.length > 0) this.element.open = true;
    return this.#ticked();
  }

  #ticked() {
    return this.#boxes
      .filter(({ box }) => box.checked)
      .map(({ source: { table, column } }) => ({ table, column }));
  }

  #show(sources) {
    const onchange = () => navigate({ imported: this.#ticked() });
    this.#boxes = sources.map((source) => ({
      source,
      box: element("input", { type: "checkbox", onchange }),
    }));
    const row = ({ source, box }) =>
      element(
        "label.check",
        box,
        element("span", `${source.column} of ${source.table}`),
        element("span.detail", counted(source.rows, "row")),
      );
    setChildren(this.#list, this.#boxes.map(row));
    this.element.hidden = sources.length === 0;
  }
}
