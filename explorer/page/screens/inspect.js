// Inspect: one site's values, its course over the years, and what its embedding says of it.

import { navigate } from "../address.js";
import { numericColumns, titleOf } from "../choices.js";
import { formatNumber, formatPlace, formatValue } from "../format.js";
import { siteCourse, siteReading, siteValues } from "../statements.js";
import { Answer, notesOf } from "../ui/answer.js";
import { courseChart } from "../ui/chart.js";
import { columnMenu } from "../ui/columns.js";
import { bar, button, invitation } from "../ui/controls.js";
import { element, setChildren } from "../ui/dom.js";
import { placeNames } from "../ui/ranking.js";

const FIRST_READINGS = 5;
const FIRST_VALUES = 8;

/** The first few items, and a way to see the others. */
function firstFew(tag, items, count) {
  if (items.length <= count + 2) return element(tag, items);
  const others = element(
    "details.more",
    element("summary", `${items.length - count} more`),
    element(tag, items.slice(count)),
  );
  return [element(tag, items.slice(0, count)), others];
}

function values(table, { records }) {
  if (records.length === 0) return element("p.hint", "This site has no row in this year.");
  const [row] = records;
  const pair = ({ name }) =>
    element("div", element("dt", titleOf(table, name)), element("dd", formatValue(row[name])));
  const shown = table.ownColumns.filter(({ name }) => Object.hasOwn(row, name));
  return [
    shown.length > 0
      ? firstFew("dl.values", shown.map(pair), FIRST_VALUES)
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
  return [firstFew("ul.readings", records.map(item), FIRST_READINGS), notesOf(notes)];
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
    stage.map.setMarks(
      "site",
      site
        ? [
            { kind: "ring", ...site },
            { kind: "corner", ...site },
          ]
        : [],
    );
    if (site === null) {
      this.leave();
      this.#view = view;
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

    const findSimilar = () =>
      navigate({ screen: "similar", like: [{ ...site, year: this.#view.year }], unlike: null });
    const [name] = await placeNames(this.table, [site]);
    if (this.#named !== place) return;
    const words = element(
      "span.words",
      element("strong.name", name ?? formatPlace(site)),
      name && element("span.detail", formatPlace(site)),
    );
    setChildren(
      this.#heading,
      words,
      this.table.dimension > 0 && button("Find similar", findSimilar),
    );
  }
}
