// The database's tables, and the header's choice of a table and a year.

import { navigate, navigateToTable } from "./address.js";
import { call } from "./api.js";
import { described } from "./choices.js";
import { option } from "./ui/controls.js";
import { byId, setChildren } from "./ui/dom.js";

let known = { database: "", tables: [] };

/** Asks the server afresh. Labelling makes a table, and so may another program. */
export async function listTables() {
  const before = JSON.stringify(tableNames());
  known = await call("about");
  byId("database").textContent = known.database;
  if (JSON.stringify(tableNames()) !== before) {
    const chosen = byId("table").value;
    setChildren(
      byId("table"),
      tableNames().map((name) => option(name)),
    );
    byId("table").value = chosen;
  }
  return known;
}

export function tableNames() {
  return known.tables.map((table) => table.name);
}

/** The table of that name, or else the largest, which is seldom one of labels. */
export function tableToShow(name) {
  if (tableNames().includes(name) || known.tables.length === 0) return name;
  return known.tables.reduce((a, b) => (b.rows > a.rows ? b : a)).name;
}

export async function describeTable(name, options) {
  return described(await call("table", { table: name }, options));
}

/** Sets `table.hasArea`, which takes the server a while to tell the first time. */
export async function learnOfArea(table) {
  table.hasArea ??= await call("has_area", { table: table.name }).catch(() => null);
}

export function showTableChoice(table) {
  byId("table").value = table.name;
  setChildren(
    byId("year"),
    table.years.map((year) => option(year)),
  );
}

export function showYearChoice(year) {
  byId("year").value = year;
  byId("year-field").hidden = year === null;
}

export function startTableChoice() {
  byId("table").addEventListener("change", (event) => navigateToTable(event.target.value));
  byId("year").addEventListener("change", (event) =>
    navigate({ year: Number(event.target.value) }),
  );
}
