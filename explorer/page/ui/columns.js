// A menu of a table's columns and axes.

import { titleOf } from "../choices.js";
import { option, select } from "./controls.js";
import { element } from "./dom.js";

/** `ofEmbedding` names the first choice, whose value is null. A table with no embedding lacks it. */
export function columnMenu(table, columns, ofEmbedding, change) {
  const group = (label, options) => options.length > 0 && element("optgroup", { label }, options);
  const options = [
    table.dimension > 0 && option("", ofEmbedding),
    group(
      "Columns",
      columns.map(({ name }) => option(name, titleOf(table, name))),
    ),
    group(
      "Axes of the embedding",
      table.axes.map((name) => option(name)),
    ),
  ];
  return select(options, change);
}

export function colourMenu(table, change) {
  return columnMenu(table, table.ownColumns, "Principal components", change);
}
