// The query box. A transparent text area lies over a copy of its text, which can be coloured and
// underlined.

import { coloured, underlined } from "../../ui/code.js";
import { element, setChildren } from "../../ui/dom.js";

export class Editor {
  #copy = element("pre", { "aria-hidden": "true" });
  #area = element("textarea", {
    "aria-label": "Query or question",
    placeholder: "Write a query, or ask in plain English",
    spellcheck: "false",
    autocapitalize: "off",
    autocomplete: "off",
  });

  element = element("div.editor", this.#copy, this.#area);

  /** `isStatement(text)` tells a statement from a question, which is not coloured. */
  constructor({ run, isStatement }) {
    this.isStatement = isStatement;
    this.#area.addEventListener("input", () => this.underline(null));
    this.#area.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      run();
    });
  }

  get text() {
    return this.#area.value;
  }

  set text(text) {
    if (text !== this.text) this.#area.value = text;
    this.underline(null);
  }

  /** `span` is where the error is, or null for none. */
  underline(span) {
    const { text } = this;
    const unmarked = () => (this.isStatement(text) ? coloured(text) : text);
    // A last line that is empty would have no height.
    setChildren(this.#copy, span ? underlined(text, span) : unmarked(), "\n");
    this.#area.setAttribute("aria-invalid", String(span !== null));
  }
}
