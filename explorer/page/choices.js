// What can be chosen for a table, and what is chosen where the address is silent or out of date.

import { roundDown } from "./format.js";

export const CLUSTER_COUNTS = { least: 2, usual: 8, most: 32 };

const KM_PER_DEGREE = 111.2;
const PLACE_COLUMNS = ["lon", "lat", "year", "geometry", "embedding"];

/** Adds what the page needs to the server's account of a table. */
export function described(table) {
  const ownColumns = table.columns.filter(
    (column) => !PLACE_COLUMNS.includes(column.name) && !column.type.startsWith("vector"),
  );
  const texts = ownColumns.filter((column) => column.type === "text").map((column) => column.name);
  const nameColumn =
    texts.find((name) => /^name$/i.test(name)) ?? texts.find((name) => /name|^title$/i.test(name));
  const keyColumn = ownColumns.find((column) => column.is_key)?.name ?? null;
  return { ...table, ownColumns, keyColumn, nameColumn: nameColumn ?? null };
}

export function numericColumns(table) {
  return table.ownColumns.filter((column) => ["integer", "float"].includes(column.type));
}

/** What a column is called on screen, with its unit. */
export function titleOf(table, name) {
  const column = table.columns.find((each) => each.name === name);
  if (!column) return table.axes.includes(name) ? `Axis ${name}` : name;
  const title = column.label || column.name;
  return column.unit && !title.endsWith(`_${column.unit}`) ? `${title} (${column.unit})` : title;
}

/** Far enough apart that ten places are not all one patch. */
function usualSpread(table) {
  if (!table.bounds) return 0;
  const [west, south, east, north] = table.bounds;
  const width = (east - west) * Math.cos(((south + north) / 2) * (Math.PI / 180));
  const km = (Math.hypot(width, north - south) * KM_PER_DEGREE) / 60;
  return km < 0.001 ? 0 : roundDown(km);
}

/** The name of the first variable; or else of a column of text, which may be classes; or of any. */
function mostTelling(columns) {
  const isText = ({ name, type }) => type === "text" && !/id$/i.test(name);
  const column = columns.find((each) => each.is_variable) ?? columns.find(isText) ?? columns[0];
  return column?.name ?? null;
}

/** The view with every field valid for the table. */
export function fitted(view, table) {
  const among = (options, value, otherwise = null) => (options.includes(value) ? value : otherwise);
  const names = (columns) => [...columns.map((column) => column.name), ...table.axes];
  const { years } = table;
  const latest = years.at(-1) ?? null;
  const inKnownYear = (site) => ({ ...site, year: among(years, site.year, latest) });

  // Without an embedding there are no principal components, nor any likeness.
  const firstOf = (columns) => (table.dimension > 0 ? null : mostTelling(columns));
  const to = among(years.slice(1), view.to, latest);
  const earlier = years.filter((year) => year < to);
  const { least, usual, most } = CLUSTER_COUNTS;

  return {
    ...view,
    year: among(years, view.year, latest),
    colour: among(names(table.ownColumns), view.colour, firstOf(table.ownColumns)),
    course: among(names(numericColumns(table)), view.course, firstOf(numericColumns(table))),
    like: (view.like ?? []).map(inKnownYear),
    unlike: (view.unlike ?? []).map(inKnownYear),
    threshold: view.threshold !== null && Math.abs(view.threshold) <= 1 ? view.threshold : null,
    spread: view.spread !== null && view.spread >= 0 ? view.spread : usualSpread(table),
    from: among(earlier, view.from, earlier[0] ?? null),
    to,
    compare: table.dimension > 0 ? among(["amount"], view.compare, "swipe") : "swipe",
    imported: view.imported ?? [],
    show: among(["uncertainty"], view.show, "classes"),
    k: Number.isInteger(view.k) && view.k >= least && view.k <= most ? view.k : usual,
  };
}
