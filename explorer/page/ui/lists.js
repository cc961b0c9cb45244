// The parts that lists are made of.

import { element } from "./dom.js";

/** A name, with perhaps a detail under it: a text, or an element. */
export function words(name, detail = null) {
  const under = typeof detail === "string" ? element("span.detail", detail) : detail;
  return element("span.words", element("span.name", { title: name }, name), under);
}

/** A button as wide as its list. */
export function rowButton(onclick, ...content) {
  return element("button.row", { type: "button", onclick }, content);
}

/** A list's item that is one such button. */
export function row(onclick, ...content) {
  return element("li", rowButton(onclick, ...content));
}

/** From pairs of a name and its value. */
export function valueList(pairs) {
  const pair = ([name, value]) => element("div", element("dt", name), element("dd", value));
  return element("dl.values", pairs.map(pair));
}
