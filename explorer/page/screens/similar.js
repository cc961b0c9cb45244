// Similar: how like the chosen places every site is, and which are most so.

import { navigate } from "../address.js";
import { formatDistance, formatPlace } from "../format.js";
import { mostSimilar, similarityMap } from "../statements.js";
import { Answer } from "../ui/answer.js";
import { iconButton, invitation, Segments } from "../ui/controls.js";
import { element, setChildrenKeepingFocus } from "../ui/dom.js";
import { namesOf, placeNames, ranking, rankMarks } from "../ui/ranking.js";
import { Threshold } from "./threshold.js";

const CLICKS = { replace: "Starts afresh", like: "Adds a like", unlike: "Adds an unlike" };

function anchorsOf(view) {
  return ["like", "unlike"].flatMap((kind) => view[kind].map((site) => ({ kind, ...site })));
}

function isSameSite(a, b) {
  return a.lon === b.lon && a.lat === b.lat && a.year === b.year;
}

/** The view's places, less one. */
function without(view, site) {
  const others = (sites) => sites.filter((each) => !isSameSite(each, site));
  return { like: others(view.like), unlike: others(view.unlike) };
}

export class SimilarScreen {
  #invitation = invitation(
    "pointer",
    "Click any place on the map",
    "Every site is then coloured by how like it is to that one, and the best matches are listed here.",
  );
  #anchors = element("ul.rows.anchors", { "aria-label": "Chosen places" });
  #click = new Segments("A click on the map", CLICKS);
  #spread = element("input", {
    type: "number",
    min: 0,
    step: "any",
    "aria-label": "Least distance apart, in km",
  });
  #ranked = new Answer(
    "Most similar",
    "Ranking",
    element("label.inline", "At least", this.#spread, "km apart"),
  );
  #names = new Map();
  #view = null;

  constructor(table, stage) {
    this.table = table;
    this.stage = stage;
    this.threshold = new Threshold(table);
    this.#spread.addEventListener("change", () => navigate({ spread: this.#spread.valueAsNumber }));
    this.results = element(
      "div.stack",
      this.#click.element,
      this.threshold.element,
      this.#ranked.element,
    );
    this.element = element(
      "div.screen",
      element("h2", "Similar places"),
      this.#invitation,
      this.#anchors,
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
    this.#listAnchors();
    if (!hasSearch) {
      this.#stop();
      return stage.showTable(view);
    }

    const statement = mostSimilar(table, view);
    if (this.#ranked.expect(statement)) this.#setRankMarks([]);
    this.threshold.expect(view);
    const wanted = {
      statement: similarityMap(table, view),
      title: "Similarity",
      threshold: view.threshold,
    };
    const layer = await stage.show({ ...wanted, doing: "Comparing every site" });
    if (layer === null) return;

    this.threshold.update(view, stage.key.legend);
    this.#ranked.show(statement, (result, options) => this.#rank(result, options));
    this.#nameAnchors(view);
  }

  async pick(at, view) {
    const found = await this.stage.siteAt(at);
    if (found === null || this.#view === null) return;

    const site = { lon: found.lon, lat: found.lat, year: view.year };
    const kind = at.event.altKey ? "unlike" : at.event.shiftKey ? "like" : this.#click.value;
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
    this.#ranked.hide();
    this.threshold.leave();
    this.#setRankMarks([]);
  }

  #setRankMarks(marks) {
    this.stage.map.setMarks("ranked", marks);
    this.stage.map.setMarks("visited", []);
  }

  async #rank({ records }, options) {
    const names = await namesOf(this.table, records, options);
    const places = records.map((row, index) => ({
      ...row,
      name: names[index],
      figure: row.similarity.toFixed(3),
      remark: `${formatDistance(row.distance_km)} away`,
    }));
    this.#setRankMarks(rankMarks(places));
    return ranking(places, (place) => this.stage.visit(place));
  }

  async #nameAnchors(view) {
    const unnamed = anchorsOf(view).filter((site) => !this.#names.has(formatPlace(site)));
    if (unnamed.length === 0) return;
    const names = await placeNames(this.table, unnamed);
    for (const [index, site] of unnamed.entries()) this.#names.set(formatPlace(site), names[index]);
    if (this.#view !== null) this.#listAnchors();
  }

  #listAnchors() {
    const view = this.#view;
    const item = (site) => {
      const name = this.#names.get(formatPlace(site));
      const relation = site.kind === "like" ? "Like" : "Unlike";
      const detail = `${relation} ${name ? formatPlace(site, 2) : "this place"}${site.year === null ? "" : ` in ${site.year}`}`;
      const words = element(
        "span.words",
        element("span.name", name ?? formatPlace(site)),
        element("span.detail", detail),
      );
      const sign = element(
        `span.sign.${site.kind}`,
        { "aria-hidden": "true" },
        site.kind === "like" ? "+" : "−",
      );
      return element(
        "li",
        element(
          "button.row",
          { type: "button", onclick: () => this.stage.visit(site) },
          sign,
          words,
        ),
        iconButton("close", `Remove ${name ?? formatPlace(site)}`, () =>
          navigate(without(view, site)),
        ),
      );
    };
    setChildrenKeepingFocus(this.#anchors, anchorsOf(view).map(item));
    this.stage.map.setMarks("anchors", anchorsOf(view));
  }
}
