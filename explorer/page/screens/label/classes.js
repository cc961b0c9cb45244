// The Label screen's classes: their names, their colours, and which one a click gives.

import { counted } from "../../format.js";
import { button, iconButton, swatch } from "../../ui/controls.js";
import { element, setChildren, setChildrenKeepingFocus } from "../../ui/dom.js";
import { rowButton, words } from "../../ui/lists.js";

const PALETTE = [
  [230, 159, 0],
  [0, 114, 178],
  [0, 140, 95],
  [204, 121, 167],
  [213, 70, 40],
  [86, 180, 233],
  [240, 228, 66],
  [120, 80, 190],
  [150, 205, 90],
  [140, 90, 50],
  [0, 190, 190],
  [110, 110, 120],
  [150, 20, 60],
  [20, 40, 120],
  [255, 190, 170],
  [110, 120, 0],
  [240, 40, 170],
  [190, 180, 250],
  [10, 80, 60],
  [160, 245, 210],
];

/** A lake in orange would mislead, so some names get the palette's colour at this index. */
const USUAL_COLOURS = [
  [/water|lake|river|ocean|sea\b/i, 1],
  [/forest|wood|tree|conifer/i, 2],
  [/urban|built|city|town/i, 4],
  [/grass|pasture|meadow/i, 8],
  [/crop|farm|field/i, 0],
  [/desert|bare|sand|rock/i, 9],
  [/snow|\bice/i, 5],
  [/wetland|marsh|swamp/i, 10],
];

export class ClassList {
  /** The name of the class that a click gives, or null. */
  chosen = null;

  #colours = new Map();
  #counted = [];
  /** The server knows a class only by its labels, so one that has none is kept here. */
  #named = new Set();
  #renaming = null;
  #list = element("ul.rows.class-list", { "aria-label": "Classes" });
  #input = element("input", {
    type: "text",
    maxlength: 100,
    placeholder: "Name a class, such as water",
    "aria-label": "New class",
  });

  /** `rename(from, to)` changes a class's labels, or with null removes them. */
  constructor(rename) {
    this.rename = rename;
    const onsubmit = (event) => {
      event.preventDefault();
      this.#add(this.#input.value.trim());
    };
    const form = element("form.add", { onsubmit }, this.#input, element("button.button", "Add"));
    this.element = element("div.stack.tight", this.#list, form);
  }

  get names() {
    return [...new Set([...this.#named, ...this.#counted.map((each) => each.name)])];
  }

  /** As a legend has them. */
  get classes() {
    return this.names.map((name) => ({ name, colour: this.colourOf(name) }));
  }

  colourOf(name) {
    if (!this.#colours.has(name)) {
      const taken = new Set(this.#colours.values());
      const usual = PALETTE[USUAL_COLOURS.find(([pattern]) => pattern.test(name))?.[1]];
      const free = [usual, ...PALETTE].find((colour) => colour && !taken.has(colour));
      // Past the palette, steps that share no factor with 200 give colours that stay apart.
      const made = [67, 109, 151].map((step) => 30 + ((this.#colours.size * step) % 200));
      this.#colours.set(name, free ?? made);
    }
    return this.#colours.get(name);
  }

  /** Classes are listed, and take their colours, in the order of their first labels. */
  update({ labels, classes }) {
    for (const label of labels) this.#named.add(label.class);
    this.#counted = classes;
    if (!this.names.includes(this.chosen)) this.chosen = this.names[0] ?? null;
    this.#render();
  }

  choose(name) {
    this.chosen = name ?? this.chosen;
    this.#renaming = null;
    this.#render();
    this.#list.children[this.names.indexOf(this.chosen)]?.scrollIntoView({ block: "nearest" });
  }

  askForName() {
    this.#input.focus();
  }

  #add(name) {
    if (name === "") return this.#input.focus();
    this.#named.add(name);
    this.#input.value = "";
    this.choose(name);
  }

  async #change(from, to) {
    this.#renaming = null;
    if (to !== from && to !== "") {
      if (to !== null && !this.#colours.has(to)) this.#colours.set(to, this.colourOf(from));
      const isDone = this.#countOf(from).labels === 0 || (await this.rename(from, to));
      if (isDone) {
        this.#named = new Set(
          this.names.map((name) => (name === from ? to : name)).filter((name) => name !== null),
        );
        if (this.chosen === from) this.chosen = to ?? this.names[0] ?? null;
      }
    }
    this.#render();
  }

  #countOf(name) {
    return this.#counted.find((each) => each.name === name) ?? { labels: 0, imported: 0 };
  }

  #render() {
    // Another write's reply must not wipe a name that is being typed.
    if (this.#renaming !== null) return;
    setChildrenKeepingFocus(
      this.#list,
      this.names.map((name) => this.#row(name)),
    );
  }

  #row(name) {
    const { labels, imported } = this.#countOf(name);
    // Imported labels are never changed.
    const isOwn = labels > 0 || imported === 0;
    const counts = [isOwn && counted(labels, "label"), imported > 0 && `${imported} imported`];
    const chooser = rowButton(
      () => this.choose(name),
      swatch(this.colourOf(name)),
      words(name),
      element("span.detail", counts.filter(Boolean).join(", ")),
    );
    chooser.setAttribute("aria-pressed", String(name === this.chosen));

    const item = element(
      "li",
      chooser,
      isOwn && iconButton("pencil", `Rename or remove ${name}`, () => this.#edit(item, name)),
    );
    return item;
  }

  #edit(item, name) {
    this.#renaming = name;
    const input = element("input", {
      type: "text",
      maxlength: 100,
      value: name,
      "aria-label": `New name for ${name}`,
    });
    const onsubmit = (event) => {
      event.preventDefault();
      this.#change(name, input.value.trim());
    };
    const onkeydown = (event) => event.key === "Escape" && this.#change(name, name);
    const remove = button("Remove", () => this.#change(name, null), "danger");
    setChildren(
      item,
      element(
        "form.add",
        { onsubmit, onkeydown },
        input,
        element("button.button", "Rename"),
        remove,
      ),
    );
    input.focus();
    input.select();
  }
}
