// Map: the table, coloured by its principal components, an axis or a column.

import { navigate } from "../address.js";
import { formatCount } from "../format.js";
import { colourMenu } from "../ui/columns.js";
import { field } from "../ui/controls.js";
import { element } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { row, valueList, words } from "../ui/lists.js";

const NEXT_STEPS = [
  ["similar", "Find similar places", "Click one, and see everywhere that is like it"],
  ["label", "Make a map of your own", "Label a few places, and the rest follow"],
  ["query", "Ask a question", "In plain English, or as a query"],
];

function facts({ rows, years, dimension, columns }) {
  const span = years.length > 1 ? `${years[0]} to ${years.at(-1)}` : String(years[0] ?? "none");
  const pairs = [
    ["Rows", formatCount(rows)],
    [years.length === 1 ? "Year" : "Years", span],
    ["Embedding", dimension > 0 ? `${dimension} axes` : "none"],
    ["Variables", formatCount(columns.filter((column) => column.is_variable).length)],
  ];
  return valueList(pairs);
}

function nextStep([screen, name, detail]) {
  return row(() => navigate({ screen }), icon(screen), words(name, detail));
}

export class MapScreen {
  #explanation = element(
    "p.hint",
    "The three strongest patterns in the embedding are shown as red, green and blue. Places of one colour are alike.",
  );

  constructor(table, stage) {
    this.stage = stage;
    this.colour = colourMenu(table, (colour) => navigate({ colour }));
    this.element = element(
      "div.screen",
      element("h2", "Map"),
      this.colour.length > 0 && field("Colour by", this.colour),
      this.#explanation,
      element("section", element("h3", "This table"), facts(table)),
      table.dimension > 0 &&
        element(
          "section",
          element("h3", "From here"),
          element("ul.rows", NEXT_STEPS.map(nextStep)),
        ),
    );
  }

  update(view) {
    this.colour.value = view.colour ?? "";
    this.#explanation.hidden = view.colour !== null || this.stage.table.dimension === 0;
    this.stage.showTable(view);
  }

  pick(at, view) {
    this.stage.describe(at, view.year);
  }

  leave() {}
}
