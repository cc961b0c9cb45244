// Query: any query or question, with its rows, its notes and its map.

import { navigate } from "../address.js";
import { query } from "../api.js";
import { sentence } from "../format.js";
import { describeTable, tableNames } from "../tables.js";
import { coloured } from "../ui/code.js";
import { button, field, option, select } from "../ui/controls.js";
import { element, setChildren } from "../ui/dom.js";
import { row, words } from "../ui/lists.js";
import { complain } from "../ui/message.js";
import { showStatements } from "../ui/statement.js";
import { Work } from "../ui/work.js";
import { Editor } from "./query/editor.js";
import { hasPlaces, isAnswer, resultOf } from "./query/result.js";
import { examples, isStatement, typedStatement } from "./query/typed.js";

/** The tables whose names are in a statement, as whole words. */
function tablesIn(statement) {
  const spaced = (text) => ` ${text.toLowerCase()} `.replace(/[^\p{L}\p{N}_]+/gu, " ");
  return tableNames().filter((name) => spaced(statement).includes(spaced(name)));
}

export class QueryScreen {
  #editor = new Editor({
    run: () => this.#submit(this.#editor.text),
    isStatement: (text) => isStatement(this.table, text),
  });
  #work = new Work();
  #output = element("div.output");
  #mapNotes = element("div.map-notes");
  #bands = select([], (band) => navigate({ band }));
  #bandField = field("Map of", this.#bands);
  #view = null;

  /** The text that was last run; and if it worked, its `statement` and `result`. */
  #ran = null;

  constructor(table, stage) {
    this.table = table;
    this.stage = stage;
    const run = button("Run", () => this.#submit(this.#editor.text), "primary");
    const controls = element(
      "div.run",
      run,
      element("span.hint.keys", "or press Ctrl+Enter"),
      this.#bandField,
    );
    this.element = element(
      "div.screen.query",
      element("h2", "Query"),
      this.#editor.element,
      controls,
      this.#work.element,
      this.#mapNotes,
      this.#output,
    );
  }

  async update(view) {
    this.#view = view;
    const isNew = this.#ran?.text !== view.query;
    if (isNew) {
      this.#editor.text = view.query ?? "";
      this.#bandField.hidden = true;
      setChildren(this.#mapNotes);
      this.#ran = { text: view.query };
    }
    this.element.classList.toggle("typed", isStatement(this.table, view.query ?? ""));
    if (view.query === null) return this.#offerExamples(view);

    const ran = this.#ran;
    if (isNew) await this.#run(ran);
    if (this.#ran === ran && ran.result) this.#map(ran, isNew);
  }

  pick(at, view) {
    this.stage.describe(at, view.year, this.stage.sources.names === this.table.name);
  }

  leave() {
    this.#work.stop();
    // A result is kept, but work that was cut short starts again.
    if (!this.#ran?.result && this.#ran?.text !== null) this.#ran = null;
    this.#view = null;
  }

  #submit(text) {
    this.#ran = null;
    navigate({ query: text.trim() === "" ? null : text, band: null });
  }

  #offerExamples(view) {
    const item = ([name, statement]) =>
      row(() => this.#submit(statement), words(name, element("code", coloured(statement))));
    const canAsk = this.table.dimension > 0 && this.table.bounds !== null;
    this.#work.stop();
    setChildren(
      this.#output,
      element("h3", "Things to try"),
      element("ul.rows", examples(this.table, view).map(item)),
      canAsk &&
        element(
          "p.hint",
          "Or ask about a place in the table, as in “What is the land like near Boulder, CO?”",
        ),
    );
    this.#showTable(view);
  }

  #showTable(view) {
    const { stage, table } = this;
    stage.setSources([table]);
    stage.setMapInSight(table.bounds !== null);
    stage.map.setMarks("asked", []);
    if (table.bounds) stage.showTable(view);
    else stage.clear();
  }

  async #run(ran) {
    const statement = typedStatement(this.table, ran.text);
    setChildren(this.#output);
    this.stage.clear();

    const task = (options) =>
      query(statement, options).catch((error) => {
        if (error.span && statement === this.#editor.text) this.#editor.underline(error.span);
        throw error;
      });
    const result = await this.#work.run("Running", task, () => this.#submit(ran.text));
    if (result === null) return;
    Object.assign(ran, { statement, result });
    setChildren(this.#output, resultOf(result));
  }

  async #map({ statement, result }, isNew) {
    const { stage } = this;
    if (isAnswer(result)) return this.#mapAnswer(statement, result.records[0], isNew);

    stage.map.setMarks("asked", []);
    stage.setMapInSight(hasPlaces(result));
    if (!hasPlaces(result)) {
      stage.clear();
      return showStatements([statement]);
    }

    const layer = await stage.show({ statement, band: this.#view.band, doing: "Drawing the map" });
    if (layer === null) return;
    const notes = layer.notes.filter((note) => !result.notes.includes(note));
    setChildren(
      this.#mapNotes,
      notes.map((note) => element("p.hint", sentence(note))),
    );
    setChildren(
      this.#bands,
      layer.bands.map(({ name, title }) => option(name, title)),
    );
    this.#bands.selectedIndex = layer.bandNamed(this.#view.band);
    this.#bandField.hidden = layer.bands.length < 2;
    if (isNew && layer.bounds && !stage.map.camera.showsWell(layer.bounds)) {
      stage.frame(layer.bounds);
    }
    this.#credit(statement);
  }

  /** A question is not asked a second time for its map, which is the table's with a pin. */
  #mapAnswer(statement, { lon, lat }, isNew) {
    const { stage } = this;
    this.#showTable(this.#view);
    showStatements([statement]);
    if (typeof lon !== "number" || typeof lat !== "number") return;
    stage.map.setMarks("asked", [{ kind: "like", lon, lat }]);
    if (isNew) stage.visit({ lon, lat }, { isRinged: false });
  }

  /** The map may be of other tables than the chosen one. */
  async #credit(statement) {
    const ran = this.#ran;
    const describe = (name) => (name === this.table.name ? this.table : describeTable(name));
    try {
      const tables = await Promise.all(tablesIn(statement).map(describe));
      if (this.#ran === ran && this.#view !== null) this.stage.setSources(tables);
    } catch (error) {
      complain(error);
    }
  }
}
