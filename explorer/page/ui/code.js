// Statements on screen: coloured, and with the place of an error underlined.

import { KEYWORDS } from "../quote.js";
import { iconButton } from "./controls.js";
import { announce, element } from "./dom.js";

const TOKENS = /--.*|'[^']*'?|"[^"]*"?|\d[\d.]*|[A-Za-z_]\w*|[^-'"\w]+|[\s\S]/g;

function kindOf(token) {
  if (token.startsWith("--")) return "comment";
  if (/^['\d]/.test(token)) return "literal";
  return KEYWORDS.has(token.toUpperCase()) ? "keyword" : null;
}

/** The text as nodes. */
export function coloured(text) {
  return (text.match(TOKENS) ?? []).map((token) => {
    const kind = kindOf(token);
    return kind ? element(`span.${kind}`, token) : token;
  });
}

/** The same, with a span underlined. An empty span, as at the end, gets a space to underline. */
export function underlined(text, [start, end]) {
  const fault = element("mark", text.slice(start, end) || " ");
  return [...coloured(text.slice(0, start)), fault, ...coloured(text.slice(end))];
}

export function copyButton(label, getText) {
  const copy = iconButton("copy", label, async () => {
    const outcome = await navigator.clipboard.writeText(getText()).then(
      () => "Copied",
      () => "Could not copy",
    );
    announce(outcome);
    copy.dataset.outcome = outcome;
    setTimeout(() => delete copy.dataset.outcome, 1200);
  });
  return copy;
}

/** Commands to type elsewhere. */
export function codeBlock(text) {
  return element(
    "div.code-block",
    element("pre", coloured(text)),
    copyButton("Copy", () => text),
  );
}
