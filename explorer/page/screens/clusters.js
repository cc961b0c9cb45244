// Clusters: the sites in k groups of like embeddings, and the size of each.

import { navigate } from "../address.js";
import { CLUSTER_COUNTS } from "../choices.js";
import { counted, formatArea } from "../format.js";
import { clusterMap, clusterSizes } from "../statements.js";
import { learnOfArea } from "../tables.js";
import { Answer } from "../ui/answer.js";
import { bar, swatch } from "../ui/controls.js";
import { element } from "../ui/dom.js";
import { rowButton, words } from "../ui/lists.js";

export class ClustersScreen {
  #count = element("output.count");
  #slider = element("input", {
    type: "range",
    min: CLUSTER_COUNTS.least,
    max: CLUSTER_COUNTS.most,
    "aria-label": "Number of clusters",
  });
  #sizes = new Answer("Sizes", "Counting");
  #buttons = new Map();
  #view = null;

  constructor(table, stage) {
    this.table = table;
    this.stage = stage;
    this.#slider.addEventListener("input", () => (this.#count.value = this.#slider.value));
    this.#slider.addEventListener("change", () => navigate({ k: this.#slider.valueAsNumber }));
    this.element = element(
      "div.screen",
      element("h2", "Clusters"),
      element(
        "div.field",
        element("span.field-name", "Number of clusters"),
        element("div.threshold", this.#slider, this.#count),
      ),
      element(
        "p.hint",
        "Sites with like embeddings are put together, with no labels. Choose a cluster to light it on the map.",
      ),
      this.#sizes.element,
    );
  }

  async update(view) {
    const { stage, table } = this;
    this.#slider.value = view.k;
    this.#count.value = view.k;
    stage.onLight = (lit) => this.#markLit(lit);

    this.#view = view;
    this.#sizes.expect(clusterSizes(table, view));
    const wanted = { statement: clusterMap(table, view), title: "Cluster" };
    const layer = await stage.show({ ...wanted, doing: "Finding clusters" });
    if (layer === null) return;

    await learnOfArea(table);
    if (this.#view !== view) return;
    this.#sizes.show(clusterSizes(table, view), (result) => this.#list(result));
  }

  pick(at, view) {
    this.stage.describe(at, view.year);
  }

  leave() {
    this.#view = null;
    this.stage.onLight = null;
    this.#sizes.hide();
  }

  #markLit(lit) {
    for (const [name, button] of this.#buttons) {
      button.setAttribute("aria-pressed", String(name === lit));
    }
  }

  #list({ records }) {
    const { stage } = this;
    const largest = Math.max(...records.map((record) => record.sites));
    const item = ({ cluster, sites, hectares }) => {
      const { name, colour } =
        stage.key.legend.classes?.find((each) => String(each.name) === String(cluster)) ?? {};
      const button = rowButton(
        () => stage.light(stage.key?.lit === name ? null : name),
        colour && swatch(colour),
        words(`Cluster ${cluster}`, bar(sites / largest, colour)),
        element("span.figure.wide", hectares ? formatArea(hectares) : counted(sites, "site")),
      );
      this.#buttons.set(name, button);
      return element("li", button);
    };
    this.#buttons.clear();
    const list = element("ul.rows", records.map(item));
    this.#markLit(stage.key.lit);
    return list;
  }
}
