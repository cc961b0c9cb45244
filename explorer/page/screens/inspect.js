// Inspect: one site's values, its course over the years, and what its embedding says of it.

import { navigate, navigateToSimilar } from "../address.js";
import { placeNames } from "../api.js";
import { numericColumns, titleOf } from "../choices.js";
import { formatNumber, formatPlace, formatValue } from "../format.js";
import { siteCourse, siteEmbedding, siteReading, siteValues } from "../statements.js";
import { Answer, notesOf } from "../ui/answer.js";
import { axesChart, courseChart } from "../ui/chart.js";
import { columnMenu } from "../ui/columns.js";
import { bar, button, invitation } from "../ui/controls.js";
import { element, setChildren } from "../ui/dom.js";
import { valueList, words } from "../ui/lists.js";

const FIRST_READINGS = 5;
const FIRST_VALUES = 8;

const NO_ROW = "This site has no row in this year.";
const NO_VARIABLES =
  "With variables in the table, such as rainfall or height, this also says what the embedding tells of them. Import or join some numeric columns.";

/** The first few items, and a way to see the others. */
function firstFew(list, items, count) {
  if (items.length <= count + 2) return list(items);
  const summary = element("summary", `${items.length - count} more`);
  return [list(items.slice(0, count)), element("details.more", summary, list(items.slice(count)))];
}

function values(table, { records }) {
  if (records.length === 0) return element("p.hint", NO_ROW);
  const [row] = records;
  const pairs = table.ownColumns
    .filter(({ name }) => Object.hasOwn(row, name))
    .map(({ name }) => [titleOf(table, name), formatValue(row[name])]);
  return [
    firstFew(valueList, pairs, FIRST_VALUES),
    records.length > 1 &&
      element("p.hint", `This is the first of ${records.length} rows at this site.`),
  ];
}

function embedding({ axes }, { rows }) {
  if (rows.length === 0) return element("p.hint", NO_ROW);
  return [axesChart(axes, rows[0][0]), element("p.hint", `Axes ${axes[0]} to ${axes.at(-1)}`)];
}

function course({ rows }, year) {
  const points = rows.filter((row) => row.every((value) => typeof value === "number"));
  return points.length > 0
    ? courseChart(points, year)
    : element("p.hint", "It has no value here in any year.");
}

function readings({ records, notes }) {
  const item = ({ reading, percentile }) => {
    const title = percentile !== null && `Percentile ${formatNumber(percentile, 2)} of the table`;
    return element(
      "li",
      element("p", reading),
      title && element("div", { title }, bar(percentile / 100)),
    );
  };
  const list = (some) => element("ul.readings", some.map(item));
  return [firstFew(list, records, FIRST_READINGS), notesOf(notes)];
}

export class InspectScreen {
  #invitation = invitation(
    "pointer",
    "Click any place on the map",
    "Its values, its course over the years and what its embedding says of it appear here.",
  );
  #heading = element("div.site");
  #values = new Answer("Values", "Reading the site");
  #embedding = new Answer("Embedding", "Reading the site");
  #noVariables = element("p.notice.hint", { hidden: true }, NO_VARIABLES);
  #reading = new Answer("What the embedding says", "Interpreting");
  #view = null;
  #named = null;

  constructor(table, stage) {
    this.table = table;
    this.stage = stage;
    this.menu = columnMenu(table, numericColumns(table), "Likeness to the chosen year", (course) =>
      navigate({ course }),
    );
    this.menu.setAttribute("aria-label", "What to follow over the years");
    this.course = new Answer("Over the years", "Reading the years", this.menu);
    this.answers = [this.#values, this.course, this.#reading, this.#embedding];
    this.element = element(
      "div.screen",
      element("h2", "Inspect"),
      this.#invitation,
      this.#heading,
      this.answers.map((answer) => answer.element),
      this.#noVariables,
    );
  }

  async update(view) {
    const { stage, table } = this;
    const { site } = view;
    this.#view = view;
    this.#invitation.hidden = site !== null;
    this.#heading.hidden = site === null;
    const hasEmbedding = table.dimension > 0;
    const hasVariables = table.columns.some((column) => column.is_variable);
    this.#noVariables.hidden = site === null || !hasEmbedding || hasVariables;
    this.menu.value = view.course ?? "";
    const marks = site === null ? [] : ["ring", "corner"].map((kind) => ({ kind, ...site }));
    stage.map.setMarks("site", marks);
    if (site === null) {
      for (const answer of this.answers) answer.hide();
      return stage.showTable(view);
    }

    const ofValues = siteValues(table, view);
    const ofCourse = siteCourse(table, view);
    const ofEmbedding = siteEmbedding(table, view);
    const ofReading = siteReading(table, view);
    this.#values.expect(ofValues);
    this.course.expect(ofCourse);
    this.#embedding.expect(ofEmbedding);
    this.#reading.expect(ofReading);
    await stage.showTable(view);
    if (this.#view !== view) return;

    this.#showHeading(view);
    const hasCourse = table.years.length > 1 && this.menu.length > 0;
    await Promise.all([
      table.ownColumns.length > 0 && this.#values.show(ofValues, (result) => values(table, result)),
      hasCourse && this.course.show(ofCourse, (result) => course(result, view.year)),
      hasEmbedding && this.#embedding.show(ofEmbedding, (result) => embedding(table, result)),
    ]);
    // This one may fit models, so it goes last.
    if (this.#view === view && hasEmbedding && hasVariables)
      this.#reading.show(ofReading, readings);
  }

  async pick(at) {
    const site = await this.stage.siteAt(at);
    if (site !== null && this.#view !== null) navigate({ site });
  }

  leave() {
    this.#view = null;
    for (const answer of this.answers) answer.hide();
  }

  async #showHeading({ site }) {
    const place = formatPlace(site, 5);
    if (this.#named === place) return;
    this.#named = place;

    const findSimilar = () => navigateToSimilar(site, this.#view.year);
    const [name] = await placeNames(this.table, [site]);
    if (this.#named !== place) return;
    setChildren(
      this.#heading,
      words(name ?? formatPlace(site), name && formatPlace(site)),
      this.table.dimension > 0 && button("Find similar", findSimilar),
    );
  }
}
