// The statement behind the view, at the foot of the panel. It is also what Save writes.

import { notesOf, openInQuery } from "./answer.js";
import { coloured, copyButton } from "./code.js";
import { iconButton } from "./controls.js";
import { byId, setChildren } from "./dom.js";

let shown = [];

function text() {
  return shown.join(";\n");
}

/** Of the two behind a swipe, the later year's. */
export function currentStatement() {
  return shown.at(-1);
}

export function showStatements(statements) {
  const before = text();
  shown = statements;
  byId("statement").hidden = shown.length === 0;
  byId("save").disabled = shown.length === 0;
  if (text() !== before) setChildren(byId("statement-text"), coloured(text()));
}

export function showStatementNotes(notes) {
  setChildren(byId("statement-notes"), notesOf(notes));
}

export function startStatement() {
  byId("statement-buttons").append(
    copyButton("Copy the statement", text),
    iconButton("query", "Open the statement in Query", () => openInQuery(currentStatement())),
  );
}
