// A part of a screen that shows the result of one statement.

import { navigate } from "../address.js";
import { query } from "../api.js";
import { sentence } from "../format.js";
import { iconButton } from "./controls.js";
import { element, setChildren } from "./dom.js";
import { Work } from "./work.js";

export function openInQuery(statement) {
  navigate({ screen: "query", query: statement, band: null });
}

/** What the engine remarked on. They are folded away unless `isOpen`. */
export function notesOf(notes, isOpen = false) {
  if (notes.length === 0) return null;
  const summary = element("summary", notes.length === 1 ? "1 note" : `${notes.length} notes`);
  const list = element(
    "ul",
    notes.map((note) => element("li", sentence(note))),
  );
  return element("details.notes", { open: isOpen }, summary, list);
}

export class Answer {
  #work = new Work();
  #body = element("div.answer-body");
  #statement = null;
  #run = null;
  #doing;

  /** `doing` names the work while it lasts. `controls` go between the heading and the result. */
  constructor(heading, doing, ...controls) {
    this.#doing = doing;
    const open = iconButton("code", `Open the statement for: ${heading}`, () =>
      openInQuery(this.#statement),
    );
    const header = element("header", element("h3", heading), open);
    const attributes = { "aria-label": heading, hidden: true };
    this.element = element(
      "section.answer",
      attributes,
      header,
      controls,
      this.#work.element,
      this.#body,
    );
  }

  /** Runs a statement, unless it is the one shown. `render(result, options)` gives the nodes. */
  async show(statement, render) {
    if (statement === this.#statement) return;
    this.markStale();
    this.#statement = statement;
    this.element.hidden = false;

    const task = async (options) => [await render(await query(statement, options), options)];
    const retry = () => {
      this.markStale();
      this.show(statement, render);
    };
    const run = this.#work.run(this.#doing, task, retry);
    this.#run = run;
    const nodes = await run;
    if (this.#run !== run) return;

    setChildren(this.#body, nodes);
    this.element.removeAttribute("aria-busy");
  }

  /** Stops the work, and dims a result that is about to be replaced. */
  markStale() {
    this.#work.stop();
    this.#run = null;
    this.#statement = null;
    this.element.setAttribute("aria-busy", "true");
  }

  /** The same, unless the result is still that of this statement. */
  expect(statement) {
    if (statement !== this.#statement) this.markStale();
  }

  hide() {
    this.markStale();
    this.element.hidden = true;
    setChildren(this.#body);
  }
}
