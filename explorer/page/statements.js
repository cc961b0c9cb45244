// The statements behind the screens. Those for labels come from the server.

import { quoteName, quoteNumber } from "./quote.js";

/** How near to a site's rounded coordinates its rows are looked for. */
const SAME_SITE_KM = 0.002;

const RANKED_PLACES = 10;

export function where(...conditions) {
  const given = conditions.filter(Boolean);
  return given.length > 0 ? `WHERE ${given.join(" AND ")}` : null;
}

function lines(...clauses) {
  return clauses.filter(Boolean).join("\n");
}

export function inYear(year) {
  return year === null ? null : `year = ${quoteNumber(year)}`;
}

function point({ lon, lat }) {
  return `POINT(${quoteNumber(lon)}, ${quoteNumber(lat)})`;
}

function anchor(site) {
  return site.year === null ? point(site) : `${point(site)} IN ${quoteNumber(site.year)}`;
}

function atSite(site) {
  return `WITHIN ${SAME_SITE_KM} KM OF ${point(site)}`;
}

function andName(table) {
  return table.nameColumn === null ? "" : `, ${quoteName(table.nameColumn)}`;
}

/** With its key, a saved map can be joined to the user's own data. */
function siteColumns(table) {
  return table.keyColumn === null ? "lon, lat" : `${quoteName(table.keyColumn)}, lon, lat`;
}

/** For a GeoTIFF, which would make a band of it. */
export function withoutKey(table, statement) {
  const start = `SELECT ${siteColumns(table)},`;
  return statement.startsWith(start)
    ? `SELECT lon, lat,${statement.slice(start.length)}`
    : statement;
}

/** `colour` is a column or an axis, or null for the first three principal components. */
function colourColumns(table, colour) {
  if (colour === null)
    return table.dimension > 0 ? `${siteColumns(table)}, PC1, PC2, PC3` : "lon, lat";
  // Beside a column that is no variable, the map might be of the key.
  const isOther = table.columns.some((column) => column.name === colour && !column.is_variable);
  return `${isOther ? "lon, lat" : siteColumns(table)}, ${quoteName(colour)}`;
}

export function colourMap(table, { year, colour }) {
  const select = `SELECT ${colourColumns(table, colour)} FROM ${quoteName(table.name)}`;
  return lines(select, where(inYear(year)));
}

/** Principal components are fitted to the rows that pass WHERE, so both years must pass it. */
export function swipeSide(table, { from, to, colour }, year) {
  if (colour !== null) return colourMap(table, { year, colour });
  const columns = colourColumns(table, colour);
  return lines(
    `SELECT ${columns} FROM (`,
    `  SELECT ${siteColumns(table)}, year, PC1, PC2, PC3`,
    `  FROM ${quoteName(table.name)} WHERE year IN (${quoteNumber(from)}, ${quoteNumber(to)}))`,
    where(inYear(year)),
  );
}

function search(table, { like, unlike }) {
  return lines(
    `FROM ${quoteName(table.name)}`,
    `SIMILAR TO ${like.map(anchor).join(", ")}`,
    unlike.length > 0 && `UNLIKE ${unlike.map(anchor).join(", ")}`,
  );
}

export function similarityMap(table, view, least = null) {
  const select = `SELECT ${siteColumns(table)}, similarity ${search(table, view)}`;
  const kept = where(inYear(view.year), least !== null && `similarity >= ${quoteNumber(least)}`);
  return lines(select, [kept, "LIMIT ALL"].filter(Boolean).join(" "));
}

export function mostSimilar(table, view) {
  const km = quoteNumber(view.spread);
  const isSpread = view.spread > 0;
  return lines(
    `SELECT lon, lat, similarity, distance_km${andName(table)} ${search(table, view)}`,
    isSpread ? `DISTINCT SITES SPREAD ${km} KM` : "DISTINCT SITES",
    where(inYear(view.year), isSpread && `distance_km > ${km}`),
    `LIMIT ${RANKED_PLACES}`,
  );
}

export function aboveThreshold(table, view) {
  const filter = `FILTER (WHERE similarity >= ${quoteNumber(view.threshold)})`;
  const area = `,\n  sum(area_ha) ${filter} AS area_above_ha, sum(area_ha) AS whole_area_ha`;
  return lines(
    `SELECT count(*) ${filter} AS above, count(*) AS sites${table.hasArea ? area : ""}`,
    search(table, view),
    where(inYear(view.year)),
    "LIMIT ALL",
  );
}

export function siteValues(table, { site, year }) {
  return lines(`SELECT * FROM ${quoteName(table.name)}`, where(atSite(site), inYear(year)));
}

export function siteEmbedding(table, { site, year }) {
  const select = `SELECT embedding FROM ${quoteName(table.name)}`;
  return lines(select, where(atSite(site), inYear(year)), "LIMIT 1");
}

export function siteReading(table, { site, year }) {
  return `INTERPRET ${anchor({ ...site, year })} FROM ${quoteName(table.name)}`;
}

/** Of a column or an axis; or, if `course` is null, of the site's likeness to itself in `year`. */
export function siteCourse(table, { site, year, course }) {
  const select =
    course === null
      ? `SELECT year, similarity ${search(table, { like: [{ ...site, year }], unlike: [] })}`
      : `SELECT year, ${quoteName(course)} FROM ${quoteName(table.name)}`;
  return lines(select, where(atSite(site)), "ORDER BY year LIMIT ALL");
}

function change(table, { from, to }) {
  const years = `${quoteNumber(from)} AND ${quoteNumber(to)}`;
  return `(CHANGE FROM ${quoteName(table.name)} BETWEEN ${years})`;
}

export function changeMap(table, view) {
  return `SELECT ${siteColumns(table)}, change\nFROM ${change(table, view)}`;
}

export function mostChanged(table, view) {
  return lines(
    `SELECT lon, lat, change${andName(table)}`,
    `FROM ${change(table, view)}`,
    `ORDER BY change DESC LIMIT ${RANKED_PLACES}`,
  );
}

function clusters(table, { year, k }) {
  const from = `CLUSTER FROM ${quoteName(table.name)}`;
  const clauses = [from, where(inYear(year)), `OPTIONS (k = ${quoteNumber(k)})`];
  return `(${clauses.filter(Boolean).join(" ")})`;
}

export function clusterMap(table, view) {
  return `SELECT ${siteColumns(table)}, cluster\nFROM ${clusters(table, view)}`;
}

export function clusterSizes(table, view) {
  return lines(
    `SELECT cluster, count(*) AS sites${table.hasArea ? ", sum(area_ha) AS hectares" : ""}`,
    `FROM ${clusters(table, view)}`,
    "GROUP BY cluster ORDER BY cluster",
  );
}
