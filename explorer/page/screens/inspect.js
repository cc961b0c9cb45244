// Inspect: one site's values, its course over the years, and what its embedding says of it.

import { navigate, navigateToSimilar } from "../address.js";
import { placeNames } from "../api.js";
import { numericColumns, titleOf } from "../choices.js";
import { formatNumber, formatPlace, formatValue } from "../format.js";
import { siteCourse, siteReading, siteValues } from "../statements.js";
import { Answer, notesOf } from "../ui/answer.js";
import { courseChart } from "../ui/chart.js";
import { columnMenu } from "../ui/columns.js";
import { bar, button, invitation } from "../ui/controls.js";
import { element, setChildren } from "../ui/dom.js";
import { valueList, words } from "../ui/lists.js";

const FIRST_READINGS = 5;
const FIRST_VALUES = 8;

/** The first few items, and a way to see the others. */
function firstFew(list, items, count) {
  if (items.length <= count + 2) return list(items);
  const summary = element("summary", `${items.length - count} more`);
  return [list(items.slice(0, count)), element("details.more", summary, list(items.slice(count)))];
}

function values(table, { records }) {
  if (records.length === 0) return element("p.hint", "This site has no row in this year.");
  const [row] = records;
  const pairs = table.ownColumns
    .filter(({ name }) => Object.hasOwn(row, name))
    .map(({ name }) => [titleOf(table, name), formatValue(row[name])]);
  return [
    pairs.length > 0
      ? firstFew(valueList, pairs, FIRST_VALUES)
      : element("p.hint", "The table has no columns but the place and its embedding."),
    records.length > 1 &&
      element("p.hint", `This is the first of ${records.length} rows at this site.`),
  ];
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
    this.answers = [this.#values, this.course, this.#reading];
    this.element = element(
      "div.screen",
      element("h2", "Inspect"),
      this.#invitation,
      this.#heading,
      this.answers.map((answer) => answer.element),
    );
  }

  async update(view) {
    const { stage, table } = this;
    const { site } = view;
    this.#view = view;
    this.#invitation.hidden = site !== null;
    this.#heading.hidden = site === null;
    this.menu.value = view.course ?? "";
    const marks = site === null ? [] : ["ring", "corner"].map((kind) => ({ kind, ...site }));
    stage.map.setMarks("site", marks);
    if (site === null) {
      for (const answer of this.answers) answer.hide();
      return stage.showTable(view);
    }

    const statements = [siteValues(table, view), siteCourse(table, view), siteReading(table, view)];
    for (const [index, answer] of this.answers.entries()) answer.expect(statements[index]);
    await stage.showTable(view);
    if (this.#view !== view) return;

    this.#showHeading(view);
    const hasCourse = table.years.length > 1 && this.menu.length > 0;
    await Promise.all([
      this.#values.show(statements[0], (result) => values(table, result)),
      hasCourse && this.course.show(statements[1], (result) => course(result, view.year)),
    ]);
    // This one may fit models, so it goes last.
    if (this.#view === view && table.dimension > 0) this.#reading.show(statements[2], readings);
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
