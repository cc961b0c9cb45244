// How well the labels predict each class in places that the fit has not seen.

import { formatCount, formatShare, sentence } from "../../format.js";
import { notesOf } from "../../ui/answer.js";
import { swatch } from "../../ui/controls.js";
import { element } from "../../ui/dom.js";

const HEADINGS = [
  ["Class", null],
  ["Sites", "How many labelled sites it has"],
  ["Precision", "Of the sites mapped as this class, the share that are"],
  ["Recall", "Of the sites that are this class, the share mapped as it"],
];

export function scoreTable({ records, notes }, colourOf) {
  const share = (value) => (value === null ? "–" : formatShare(value));
  const row = ({ class: name, n, precision, recall }) =>
    element(
      "tr",
      element("th", { scope: "row" }, swatch(colourOf(String(name))), String(name)),
      [formatCount(n), share(precision), share(recall)].map((text) => element("td", text)),
    );
  const head = element(
    "tr",
    HEADINGS.map(([name, title]) => element("th", { scope: "col", title }, name)),
  );

  const overall = notes.find((note) => note.includes("overall accuracy"));
  return [
    element("table.score", element("thead", head), element("tbody", records.map(row))),
    overall && element("p.hint", sentence(overall)),
    notesOf(notes.filter((note) => note !== overall)),
  ];
}
