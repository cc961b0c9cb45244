// What goes in the query box: examples that suit the table, and whatever the user types.

import { quoteName, quoteText } from "../../quote.js";
import { inYear, where } from "../../statements.js";
import { tableNames } from "../../tables.js";

const FIRST_WORDS = new Set(
  `ALTER ANALYZE ASK CHANGE CHECK CLUSTER COMMENT COMPACT CORRELATE CREATE DELETE DESCRIBE DROP
  ESTIMATE EXPLAIN EXPORT IMPORT INSERT INTERPRET PREDICT SAMPLE SELECT SET SHOW UPDATE VALIDATE
  VALUES WITH`.split(/\s+/),
);

const BEFORE_TABLE = ["from", "describe", "into", "table", "update"];

/** Text in lower case, as words with a space on each side, so that it is searched by whole words. */
function spaced(text) {
  return ` ${text.toLowerCase()} `.replace(/[^\p{L}\p{N}_]+/gu, " ");
}

/** The tables whose names are in a statement. */
export function tablesIn(statement) {
  return tableNames().filter((name) => spaced(statement).includes(spaced(name)));
}

/** Whether a table's name stands where a statement would have it. */
function namesTable(text) {
  const phrases = tableNames().flatMap((name) => BEFORE_TABLE.map((word) => `${word} ${name}`));
  return phrases.some((phrase) => spaced(text).includes(spaced(phrase)));
}

/** A question may start as a statement does: "Describe Boulder, CO", "show places like Boise". */
export function isStatement(typed) {
  const text = typed.trim();
  if (/^(\(|--|\/\*|select\b|show \w+;?$)/i.test(text)) return true;
  if (text.endsWith("?")) return false;
  const [first] = text.split(/[\s(;]+/);
  if (FIRST_WORDS.has(first) || /\bFROM\b|\*/.test(text)) return true;
  return FIRST_WORDS.has(first.toUpperCase()) && namesTable(text);
}

/** What was typed, as a statement: a plain question becomes an ASK. */
export function typedStatement(table, typed) {
  if (isStatement(typed)) return typed;
  return `ASK ${quoteText(typed.trim())} FROM ${quoteName(table.name)}`;
}

/** Pairs of a name and a statement. */
export function examples(table, { year }) {
  const name = quoteName(table.name);
  const found = [
    ["The first rows", `SELECT * FROM ${name} LIMIT 100`],
    ["Its columns", `DESCRIBE ${name}`],
  ];
  const column = table.columns.find((each) => each.is_variable);
  if (!column || table.dimension === 0) return found;

  const variable = quoteName(column.name);
  const from = [`FROM ${name}`, where(inYear(year))].filter(Boolean).join(" ");
  found.push(
    ["Which axes follow the variables", `CORRELATE DIMENSIONS WITH VARIABLES ${from} LIMIT 20`],
    [`How well ${column.name} can be predicted`, `VALIDATE ${variable} ${from}`],
  );
  if (table.bounds)
    found.push([`A map of predicted ${column.name}`, `PREDICT ${variable} ${from}`]);
  return found;
}
