// Small charts: of one value over the years, and of an embedding's axes.

import { formatScale, formatValue } from "../format.js";
import { svgElement } from "./dom.js";

const BOX = { width: 300, height: 132, left: 48, right: 286, top: 12, bottom: 106 };
const AXES_HEIGHT = 64;
const MOST_YEAR_LABELS = 6;

/** From values to positions. A range of one value is put in the middle. */
function scale(values, start, end) {
  const low = Math.min(...values);
  const high = Math.max(...values);
  const position = (value) =>
    start + (end - start) * (high > low ? (value - low) / (high - low) : 0.5);
  return { low, high, position };
}

function valueAxis({ low, high, position }) {
  const labels = formatScale(low, high);
  const levels = high > low ? [low, (low + high) / 2, high] : [low];
  return levels.map((value, index) => {
    const y = position(value);
    return [
      svgElement("line", { x1: BOX.left - 4, x2: BOX.right + 6, y1: y, y2: y }),
      svgElement("text", { x: BOX.left - 8, y: y + 4, "text-anchor": "end" }, labels[index]),
    ];
  });
}

function yearAxis(years, position) {
  const step = Math.ceil(years.length / MOST_YEAR_LABELS);
  const label = (year) =>
    svgElement(
      "text",
      { x: position(year), y: BOX.height - 6, "text-anchor": "middle" },
      String(year),
    );
  return years.filter((_, index) => (years.length - 1 - index) % step === 0).map(label);
}

/** `points` are `[year, value]` in order of year. That of `chosenYear` stands out. */
export function courseChart(points, chosenYear) {
  const years = [...new Set(points.map(([year]) => year))];
  const across = scale(years, BOX.left + 4, BOX.right);
  const up = scale(
    points.map(([, value]) => value),
    BOX.bottom,
    BOX.top,
  );
  const positions = points.map(([year, value]) => [across.position(year), up.position(value)]);
  const readings = points.map(([year, value]) => `${year}: ${formatValue(value)}`);

  const dot = ([cx, cy], index) => {
    const kind = points[index][0] === chosenYear ? "circle.chosen" : "circle";
    return svgElement(kind, { cx, cy, r: 4 }, svgElement("title", readings[index]));
  };
  return svgElement(
    "svg.chart",
    { viewBox: `0 0 ${BOX.width} ${BOX.height}`, role: "img", "aria-label": readings.join("; ") },
    valueAxis(up),
    yearAxis(years, across.position),
    svgElement("polyline", { points: positions.join(" ") }),
    positions.map(dot),
  );
}

/** A bar for each axis, up or down from the middle. */
export function axesChart(names, values) {
  const middle = AXES_HEIGHT / 2;
  const largest = Math.max(...values.map(Math.abs)) || 1;
  const step = BOX.width / values.length;
  const readings = values.map((value, index) => `${names[index]}: ${formatValue(value)}`);

  const bar = (value, index) => {
    const height = (middle * Math.abs(value)) / largest;
    const y = value > 0 ? middle - height : middle;
    const box = { x: index * step, y, width: 0.75 * step, height };
    return svgElement("rect", box, svgElement("title", readings[index]));
  };
  return svgElement(
    "svg.chart",
    { viewBox: `0 0 ${BOX.width} ${AXES_HEIGHT}`, role: "img", "aria-label": readings.join("; ") },
    svgElement("line", { x1: 0, x2: BOX.width, y1: middle, y2: middle }),
    values.map(bar),
  );
}
