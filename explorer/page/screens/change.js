// Change: two years side by side, or how much each site changed between them.

import { navigate } from "../address.js";
import { formatNumber } from "../format.js";
import { changeMap, mostChanged, swipeSide } from "../statements.js";
import { colourMenu } from "../ui/columns.js";
import { field, option, Segments, select } from "../ui/controls.js";
import { element } from "../ui/dom.js";
import { Ranking } from "../ui/ranking.js";

const HINTS = {
  swipe: "Drag the handle on the map. A colour means the same on both sides.",
  amount: "Change is 1 minus the similarity of a site's two embeddings. At 0 nothing has changed.",
};

export class ChangeScreen {
  #compare = new Segments(
    "Show",
    { swipe: "Side by side", amount: "Amount of change" },
    (compare) => navigate({ compare }),
  );
  #hint = element("p.hint");
  #ranked;

  constructor(table, stage) {
    this.table = table;
    this.stage = stage;
    this.#ranked = new Ranking(stage, {
      heading: "Changed most",
      doing: "Ranking",
      describe: ({ change }) => ({ figure: formatNumber(change, 3) }),
    });
    const years = (list) => list.map((year) => option(year));
    this.from = select(years(table.years.slice(0, -1)), (year) => this.#setFrom(Number(year)));
    this.to = select(years(table.years.slice(1)), (year) => navigate({ to: Number(year) }));
    this.colour = colourMenu(table, (colour) => navigate({ colour }));
    this.colourField = field("Colour by", this.colour);
    this.element = element(
      "div.screen",
      element("h2", "Change"),
      element("div.pair", field("From", this.from), field("To", this.to)),
      table.dimension > 0 && this.#compare.element,
      this.colourField,
      this.#hint,
      this.#ranked.element,
    );
  }

  update(view) {
    this.from.value = view.from;
    this.to.value = view.to;
    this.colour.value = view.colour ?? "";
    this.#compare.value = view.compare;
    this.#hint.textContent = HINTS[view.compare];
    this.colourField.hidden = view.compare !== "swipe";
    return view.compare === "swipe" ? this.#swipe(view) : this.#amount(view);
  }

  pick(at, view) {
    const isLeft =
      view.compare === "swipe" && this.stage.map.tileSetAt(at.left) === this.stage.map.tileSets[0];
    this.stage.describe(at, isLeft ? view.from : view.to);
  }

  leave() {
    this.#ranked.hide();
  }

  /** The later year moves on if it must. */
  #setFrom(from) {
    const to = Number(this.to.value);
    navigate({ from, to: to > from ? to : this.table.years.find((year) => year > from) });
  }

  #swipe(view) {
    this.leave();
    const sides = [view.from, view.to];
    const statements = sides.map((year) => swipeSide(this.table, view, year));
    this.stage.show({ statements, sides, doing: "Drawing both years" });
  }

  async #amount(view) {
    const { stage, table } = this;
    const statement = mostChanged(table, view);
    this.#ranked.expect(statement);
    const wanted = {
      statement: changeMap(table, view),
      title: `Change, ${view.from} to ${view.to}`,
    };
    const layer = await stage.show({ ...wanted, doing: "Comparing the years" });
    if (layer !== null) this.#ranked.show(statement);
  }
}
