// Label: each label is saved at once, and the class map, its score and the places to label next
// follow it.

import { navigate } from "../address.js";
import { cssColour, formatShare } from "../format.js";
import { markAt } from "../map/marks.js";
import { listTables, tableNames } from "../tables.js";
import { Answer } from "../ui/answer.js";
import { iconButton, Segments } from "../ui/controls.js";
import { announce, element } from "../ui/dom.js";
import { complain, say } from "../ui/message.js";
import { Ranking } from "../ui/ranking.js";
import { ClassList } from "./label/classes.js";
import { scoreTable } from "./label/score.js";
import { LabelSources } from "./label/sources.js";
import { LabelStore } from "./label/store.js";
import { LabelTools } from "./label/tools.js";

const MAPS = {
  classes: { band: "predicted", title: "Predicted class" },
  uncertainty: { band: "probability", title: "Confidence (bright is unsure)", isReversed: true },
};

const SUGGESTIONS = {
  heading: "Label these next",
  doing: "Looking for unsure places",
  mark: "suggestion",
  describe: ({ predicted, probability }) => ({
    figure: formatShare(probability),
    remark: `perhaps ${predicted}`,
  }),
};

export class LabelScreen {
  #store = new LabelStore();
  #classes = new ClassList((from, to) => this.#write("rename_class", { from, to }));
  #undo = iconButton("undo", "Undo", () => this.#afterChange(this.#store.undo()));
  #redo = iconButton("redo", "Redo", () => this.#afterChange(this.#store.redo()));
  #show = new Segments("Show", { classes: "Classes", uncertainty: "Uncertainty" }, (show) =>
    navigate({ show }),
  );
  #advice = element("p.notice.advice-line", { hidden: true });
  #savedIn = element("p.hint");
  #score = new Answer("Score on places left out", "Scoring");
  #suggestions;
  #view = null;
  #answered = null;
  #listeners = null;

  constructor(table, stage) {
    this.table = table;
    this.stage = stage;
    const why = element("p.hint", "The map is least sure of these places.");
    this.#suggestions = new Ranking(stage, SUGGESTIONS, why);
    this.sources = new LabelSources(table);
    this.tools = new LabelTools(stage.map, {
      add: (places) => this.#add(places),
      erase: (at) => this.#erase(at),
      colour: () => cssColour(this.#classes.colourOf(this.#classes.chosen)),
    });
    this.editing = element("fieldset.stack", this.#classes.element, this.tools.element);
    this.#show.element.hidden = true;
    this.element = element(
      "div.screen",
      element("header", element("h2", "Label"), this.#undo, this.#redo),
      this.editing,
      this.#advice,
      this.#show.element,
      this.#score.element,
      this.#suggestions.element,
      this.sources.element,
      this.#savedIn,
    );
  }

  async update(view) {
    this.#view = view;
    this.#show.value = view.show;
    this.#listen();
    try {
      const sources = await this.sources.choose(view.imported);
      this.#store.scope = { table: this.table.name, year: view.year, sources };
      await this.#store.read();
      if (this.#view !== view) return;
      await this.#present();
      await this.sources.load();
    } catch (error) {
      if (this.#view !== view) return;
      this.stage.showTable(view);
      complain(error);
    }
  }

  pick(at) {
    if (!this.#store.state?.writable) return;
    if (this.#classes.chosen !== null || this.tools.isErasing) return this.tools.pick(at);
    say("Name a class first.");
    this.#classes.askForName();
  }

  /** Here two quick clicks are two labels, or the end of a polygon, and not a zoom. */
  doublePick(at) {
    this.pick(at);
  }

  leave() {
    this.#view = null;
    this.#answered = null;
    this.#listeners?.abort();
    this.#listeners = null;
    this.tools.cancel();
    this.#score.hide();
    this.#suggestions.hide();
  }

  #listen() {
    if (this.#listeners !== null) return;
    this.#listeners = new AbortController();
    const { signal } = this.#listeners;
    document.addEventListener("keydown", (event) => this.#onKey(event), { signal });
    // Another tab may have written meanwhile.
    addEventListener("focus", () => this.update(this.#view), { signal });
  }

  #onKey(event) {
    if (event.target.matches("input[type=text], input[type=search], select")) return;
    const key = event.key.toLowerCase();
    const isCommand = event.ctrlKey || event.metaKey;
    if (isCommand && (key === "y" || (key === "z" && event.shiftKey))) this.#redo.click();
    else if (isCommand && key === "z") this.tools.removeLastCorner() || this.#undo.click();
    else if (key === "backspace") this.tools.removeLastCorner();
    else if (key === "escape") this.tools.cancel();
    else if (!isCommand && /^[1-9]$/.test(key)) this.#classes.choose(this.#classes.names[key - 1]);
    else return;
    event.preventDefault();
  }

  async #add(places) {
    const name = this.#classes.chosen;
    const points = places.map(({ lon, lat }) => [lon, lat]);
    if (await this.#write("add_label", { class: name, points })) announce(`Labelled as ${name}`);
  }

  #erase(at) {
    const mark = markAt(this.stage.map, this.#marks(), at);
    if (!mark) return say("There is no label there.");
    this.#write("set_labels", {
      labels: [{ geometry: mark.geometry, year: mark.year, class: null }],
    });
  }

  #write(name, parameters) {
    return this.#afterChange(this.#store.write(name, parameters));
  }

  /** Gives whether the change was made. */
  async #afterChange(change) {
    // The cores are wanted for the new map.
    this.#markAnswersStale();

    const failure = await change.then(
      () => null,
      (error) => error,
    );
    if (this.#view !== null) this.#present();
    if (failure) complain(failure);
    return failure === null;
  }

  #markAnswersStale() {
    this.#score.markStale();
    this.#suggestions.markStale();
  }

  #marks() {
    const toPlaces = (ring) => ring.map(([lon, lat]) => ({ lon, lat }));
    return this.#store.state.labels.map((label) => ({
      ...label,
      kind: "label",
      rings: label.rings.length > 0 ? label.rings.map(toPlaces) : null,
      colour: cssColour(this.#classes.colourOf(label.class)),
      isFaint: label.year !== null && label.year !== this.#view.year,
    }));
  }

  #presentLabels() {
    const { state, canUndo, canRedo } = this.#store;
    this.#classes.update(state);
    this.stage.map.setMarks("labels", this.#marks());
    this.#undo.disabled = !canUndo;
    this.#redo.disabled = !canRedo;
    this.editing.disabled = !state.writable;
    this.#show.element.hidden = state.statements.map === null;

    const advice = state.writable
      ? state.advice
      : "This database is read-only, so its labels cannot be changed.";
    this.#advice.textContent = advice;
    this.#advice.hidden = advice === null;
    this.#savedIn.textContent = `Labels are saved at once, in the table ${state.labels_table}.`;
  }

  async #present() {
    const { stage } = this;
    const { state, version } = this.#store;
    const { map, score, suggestions } = state.statements;
    this.#presentLabels();

    // The same statement gives another answer once the labels have changed.
    const answered = JSON.stringify([version, map]);
    if (answered !== this.#answered) this.#markAnswersStale();
    if (score === null) this.#score.hide();
    if (suggestions === null) this.#suggestions.hide();
    this.#answered = answered;

    const wanted = {
      ...MAPS[this.#view.show],
      statement: map,
      version,
      classes: this.#classes.classes,
    };
    const layer = await (map === null
      ? stage.showTable(this.#view)
      : stage.show({ ...wanted, doing: "Learning from the labels" }));
    if (layer === null) return;

    const colourOf = (name) => this.#classes.colourOf(name);
    if (score !== null) this.#score.show(score, (result) => scoreTable(result, colourOf));
    if (suggestions !== null) this.#suggestions.show(suggestions);
    if (state.labels.length > 0 && !tableNames().includes(state.labels_table)) {
      listTables().catch(complain);
    }
  }
}
