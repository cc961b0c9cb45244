// What goes in the query box: examples that suit the table, and whatever the user types.

import { quoteName, quoteText } from "../../quote.js";
import { inYear, where } from "../../statements.js";

const FIRST_WORDS = new Set(
  `ALTER ANALYZE ASK CHANGE CHECK CLUSTER COMMENT COMPACT CORRELATE CREATE DELETE DESCRIBE DROP
  ESTIMATE EXPLAIN EXPORT IMPORT INSERT INTERPRET PREDICT SAMPLE SELECT SET SHOW UPDATE VALIDATE
  VALUES WITH`.split(/\s+/),
);

/** A question may start as a statement does: "describe the land near Boise". */
const PLAIN_SECOND_WORDS = new Set(["ME", "US", "THE", "ALL", "WHERE", "WHAT", "HOW", "WHY", "IN"]);

export function isStatement(table, typed) {
  const text = typed.trim();
  const namesTable = text.toLowerCase().includes(`from ${quoteName(table.name).toLowerCase()}`);
  if (namesTable || /^(\(|--|\/\*)|\bFROM\b|[*=]/.test(text)) return true;
  const [first, second] = text.toUpperCase().split(/[\s(;]+/);
  return FIRST_WORDS.has(first) && !PLAIN_SECOND_WORDS.has(second) && !text.endsWith("?");
}

/** What was typed, as a statement: a plain question becomes an ASK. */
export function typedStatement(table, typed) {
  if (isStatement(table, typed)) return typed;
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
