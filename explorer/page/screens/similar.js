// Similar: how like the chosen places every site is, and which are most so.

import { navigate } from "../address.js";
import { formatDistance } from "../format.js";
import { mostSimilar, similarityMap } from "../statements.js";
import { invitation, Segments } from "../ui/controls.js";
import { element } from "../ui/dom.js";
import { Ranking } from "../ui/ranking.js";
import { Anchors, without } from "./similar/anchors.js";
import { Threshold } from "./similar/threshold.js";

const CLICKS = { replace: "New search", like: "Add like", unlike: "Add unlike" };

const RANKING = {
  heading: "Most similar",
  doing: "Ranking",
  describe: ({ similarity, distance_km }) => ({
    figure: similarity.toFixed(3),
    remark: `${formatDistance(distance_km)} away`,
  }),
};

export class SimilarScreen {
  #invitation = invitation(
    "pointer",
    "Click any place on the map",
    "Every site is then coloured by how like it is to that one, and the best matches are listed here.",
  );
  #click = new Segments("A click on the map", CLICKS);
  #spread = element("input", {
    type: "number",
    min: 0,
    step: "any",
    "aria-label": "Least distance apart, in km",
  });
  #view = null;

  constructor(table, stage) {
    this.table = table;
    this.stage = stage;
    this.anchors = new Anchors(table, stage);
    this.threshold = new Threshold(table);
    const spread = element("label.inline", "At least", this.#spread, "km apart");
    this.ranked = new Ranking(stage, RANKING, spread);
    this.#spread.addEventListener("change", () => navigate({ spread: this.#spread.valueAsNumber }));
    this.results = element(
      "div.stack",
      this.#click.element,
      this.threshold.element,
      this.ranked.element,
    );
    this.element = element(
      "div.screen",
      element("h2", "Similar places"),
      this.#invitation,
      this.anchors.element,
      this.results,
    );
  }

  async update(view) {
    const { stage, table } = this;
    const hasSearch = view.like.length > 0;
    this.#view = view;
    this.#invitation.hidden = hasSearch;
    this.results.hidden = !hasSearch;
    this.#spread.value = view.spread;
    this.anchors.update(view);
    if (!hasSearch) {
      this.#stop();
      return stage.showTable(view);
    }

    const statement = mostSimilar(table, view);
    this.ranked.expect(statement);
    this.threshold.expect(view);
    const wanted = {
      statement: similarityMap(table, view),
      title: "Similarity",
      threshold: view.threshold,
      bright: view.threshold !== null && similarityMap(table, view, view.threshold),
    };
    const layer = await stage.show({ ...wanted, doing: "Comparing every site" });
    if (layer === null) return;

    this.threshold.update(view, stage.key.legend);
    this.ranked.show(statement);
    this.anchors.name();
  }

  async pick(at) {
    const kind = at.event.altKey ? "unlike" : at.event.shiftKey ? "like" : this.#click.value;
    const found = await this.stage.siteAt(at, { isAdded: kind !== "replace" });
    const view = this.#view;
    if (found === null || view === null) return;

    const site = { lon: found.lon, lat: found.lat, year: view.year };
    const others = without(view, site);
    if (kind === "replace") navigate({ like: [site], unlike: null });
    else if (view.like.length === 0) navigate({ ...others, like: [site] });
    else navigate({ ...others, [kind]: [...others[kind], site] });
  }

  leave() {
    this.#view = null;
    this.#stop();
  }

  #stop() {
    this.ranked.hide();
    this.threshold.leave();
  }
}
