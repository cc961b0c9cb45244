// A query's result: its rows, or for a question its answer.

import { counted, formatCount, formatValue } from "../../format.js";
import { notesOf, openInQuery } from "../../ui/answer.js";
import { coloured } from "../../ui/code.js";
import { element } from "../../ui/dom.js";
import { row } from "../../ui/lists.js";

const LONGEST_CELL = 400;

function hasColumns({ columns }, ...names) {
  return names.every((name) => columns.some((column) => column.name.toLowerCase() === name));
}

export function hasPlaces(result) {
  return hasColumns(result, "lon", "lat") && result.rows.length > 0;
}

export function isAnswer(result) {
  return hasColumns(result, "intent", "answer") && result.rows.length === 1;
}

function cell(value, column) {
  if (value === null) return element("td.null", "null");
  const isCoordinate = ["lon", "lat"].includes(column.name) && typeof value === "number";
  const text = isCoordinate ? value.toFixed(6) : formatValue(value, 6);
  const shown = text.length > LONGEST_CELL ? `${text.slice(0, LONGEST_CELL)}…` : text;
  return element(text.length > 60 ? "td.long" : `td.${column.type}`, shown);
}

function rowsTable({ columns, rows }) {
  const head = element(
    "tr",
    columns.map(({ name, type }) => element(`th.${type}`, { scope: "col" }, name)),
  );
  const cells = (values) => values.map((value, index) => cell(value, columns[index]));
  const body = rows.map((values) => element("tr", cells(values)));
  const table = element("table", element("thead", head), element("tbody", body));
  return element("div.result", { role: "region", "aria-label": "Rows", tabindex: 0 }, table);
}

function answerOf({ answer, queries }) {
  const statements = queries?.split("\n").filter(Boolean) ?? [];
  const item = (statement) =>
    row(() => openInQuery(statement), element("code", coloured(statement)));
  const paragraphs = String(answer)
    .split(/\n{2,}/)
    .map((text) => element("p", text));
  return [
    element("div.prose", paragraphs),
    statements.length > 0 &&
      element(
        "details.notes",
        element("summary", `${counted(statements.length, "statement")} behind the answer`),
        element("ul.rows", statements.map(item)),
      ),
  ];
}

export function resultOf(result) {
  const notes = notesOf(result.notes, true);
  if (isAnswer(result)) return [answerOf(result.records[0]), notes];

  const { length } = result.rows;
  const count = result.truncated
    ? `The first ${formatCount(length)} rows. Save has them all.`
    : counted(length, "row");
  return [notes, element("p.hint", { role: "status" }, count), rowsTable(result)];
}
