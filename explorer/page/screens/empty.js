// What is shown in place of a screen that cannot work, and what to do about it.

import { navigate } from "../address.js";
import { quoteName } from "../quote.js";
import { codeBlock } from "../ui/code.js";
import { button } from "../ui/controls.js";
import { element } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

const NEEDS_EMBEDDING = ["similar", "label", "clusters"];

function advice(iconName, heading, ...content) {
  return element("div.advice", icon(iconName), element("h2", heading), content);
}

export function emptyDatabase(database) {
  return advice(
    "table",
    "This database has no tables yet",
    element(
      "p",
      "In a terminal, open it with ",
      element("code", `landql ${database}`),
      " and import a file of embeddings: Parquet, CSV, GeoTIFF, GeoPackage and more.",
    ),
    codeBlock("IMPORT 'embeddings.parquet' INTO plots;"),
    element(
      "p",
      "Or fill it with a synthetic table to try: ",
      element("code", `landql demo ${database}`),
    ),
    button("Look again", () => location.reload(), "primary"),
  );
}

function noCoordinates(table) {
  const name = quoteName(table.name);
  const key = quoteName(table.ownColumns[0]?.name ?? "id");
  return advice(
    "map",
    `${table.name} has no coordinates`,
    element(
      "p",
      "A map needs the columns lon and lat. If another file has them, join it to the table by a column that both share. At the landql prompt:",
    ),
    codeBlock(`IMPORT 'places.csv' INTO ${name} JOIN ON (${key});`),
    element(
      "p",
      "If the table's own file has them under other names, import it again and say which:",
    ),
    codeBlock("IMPORT 'plots.csv' INTO plots OPTIONS (lon = 'x', lat = 'y');"),
    button(
      "Query it as it is",
      () => navigate({ screen: "query", query: `SELECT * FROM ${name} LIMIT 100` }),
      "primary",
    ),
  );
}

function noRows(table) {
  return advice(
    "table",
    `${table.name} has nothing to map`,
    element(
      "p",
      "None of its rows has a place. Choose another table, or add rows at the landql prompt:",
    ),
    codeBlock(`IMPORT 'embeddings.parquet' INTO ${quoteName(table.name)};`),
  );
}

function noEmbedding(screen, table) {
  const text =
    "This screen compares places by their embeddings. Choose a table that has them, at the top of the page.";
  return advice(screen, `${table.name} has no embedding`, element("p", text));
}

function oneYear(table) {
  const has = table.years.length === 1 ? `has only ${table.years[0]}` : "has no years";
  return advice(
    "change",
    "Change needs two years",
    element("p", `${table.name} ${has}. Import another year into it, or choose another table.`),
  );
}

/** A stand-in for the screen of that name if the table does not suit it, or else null. */
export function obstacleTo(screen, table, stage) {
  const withoutMap = (content) => ({
    element: content,
    update() {
      stage.clear();
      stage.setMapInSight(false);
    },
    leave() {},
  });
  const besideMap = (content) => ({
    element: content,
    update: (view) => stage.showTable(view),
    pick: (at, view) => stage.describe(at, view.year),
    leave() {},
  });

  if (screen === "query") return null;
  if (table.bounds === null) {
    const hasCoordinates = table.columns.some((column) => column.name === "lon");
    return withoutMap(hasCoordinates ? noRows(table) : noCoordinates(table));
  }
  if (NEEDS_EMBEDDING.includes(screen) && table.dimension === 0) {
    return besideMap(noEmbedding(screen, table));
  }
  if (screen === "change" && table.years.length < 2) return besideMap(oneYear(table));
  return null;
}
