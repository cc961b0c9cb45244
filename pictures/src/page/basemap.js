// What tells a reader where a map is: borders, towns and degrees, and any outline or ring.

import { fromSteps } from "./columns.js";
import { placedLabel, roundTicks, tickLabel } from "./elements.js";

/** Borders that were simplified to a pixel are left out once that has grown to this many. */
const COARSEST_BORDER = 12;

/** Two towns must be further apart than one of these, in pixels. */
const TOWN_GAP = { x: 130, y: 56 };
const TOWN_LETTER_WIDTH = 7;
const PIXELS_PER_TOWN = 70;

/** Towns keep this far from the map's edges, which have the degrees. */
const TOWN_MARGIN = 26;

export class Basemap {
  #view;
  #borders;
  #outline;
  #rings;
  #towns;

  constructor({ borders, towns, outline = [], rings = [] }, view) {
    this.#view = view;
    const toPlane = (line, isShifted) => {
      const [lons, lats] = line.map(fromSteps);
      // One shift for a whole line keeps it in one piece.
      const shift = isShifted ? 0 : view.lonShift(lons[0]);
      return lons.map((lon, index) => view.onPlane(lon, lats[index], shift));
    };
    this.#borders = borders.map(({ degreesPerPixel, major, minor }) => ({
      degreesPerPixel,
      major: major.map((line) => toPlane(line, true)),
      minor: minor.map((line) => toPlane(line, true)),
    }));
    this.#outline = outline.map((line) => toPlane(line, false));
    this.#rings = rings.map(([lon, lat]) => view.onPlane(lon, lat));
    this.#towns = towns.map(([name, lon, lat]) => ({ name, ...view.onPlane(lon, lat) }));
  }

  /** Draws its lines, on a context that counts in the view's pixels. */
  draw(context) {
    const pixel = this.#view.degreesPerPixel;
    const isFineEnough = (level) => level.degreesPerPixel <= 1.5 * pixel;
    const level = this.#borders.find(isFineEnough) ?? this.#borders.at(-1);
    if (level.degreesPerPixel <= COARSEST_BORDER * pixel) {
      stroke(context, this.#path(level.minor), "#2223", 0.75);
      stroke(context, this.#path(level.major), "#2228", 0.9);
    }

    const outline = this.#path(this.#outline);
    stroke(context, outline, "white", 4);
    context.setLineDash([7, 4]);
    stroke(context, outline, "#222", 2);
    context.setLineDash([]);

    for (const ring of this.#rings) drawRing(context, this.#view.toPixel(ring), 11, "#222");
  }

  /** The edges of some lines that may be in view. */
  #path(lines) {
    const view = this.#view;
    const path = new Path2D();
    for (const line of lines) {
      let isJoined = false;
      let from = view.toPixel(line[0]);
      for (let vertex = 1; vertex < line.length; vertex++) {
        const to = view.toPixel(line[vertex]);
        const isBeside = Math.max(from.x, to.x) < 0 || Math.min(from.x, to.x) > view.width;
        const isBeyond = Math.max(from.y, to.y) < 0 || Math.min(from.y, to.y) > view.height;
        const isDrawn = !isBeside && !isBeyond;
        if (isDrawn && !isJoined) path.moveTo(from.x, from.y);
        if (isDrawn) path.lineTo(to.x, to.y);
        isJoined = isDrawn;
        from = to;
      }
    }
    return path;
  }

  /** Elements to lay over the map. `hasDot(x, y)` says where a name would hide a site. */
  labels(hasDot) {
    return [...this.#degreeLabels(), ...this.#townLabels(hasDot)];
  }

  #degreeLabels() {
    const view = this.#view;
    const { west, east, south, north } = view.edges();
    const labels = [];
    for (const lon of roundTicks(west, east, view.width / 65)) {
      const { x } = view.toPixel(view.onPlane(lon, 0, 0));
      const text = degreesLabel(lon - 360 * Math.round(lon / 360), "W", "E");
      if (x > 30 && x < view.width - 30) labels.push(placedLabel("lon", text, { left: `${x}px` }));
    }
    for (const lat of roundTicks(Math.max(south, -90), Math.min(north, 90), view.height / 70)) {
      const { y } = view.toPixel(view.onPlane(0, lat));
      const text = degreesLabel(lat, "S", "N");
      if (y > 10 && y < view.height - 28) labels.push(placedLabel("lat", text, { top: `${y}px` }));
    }
    return labels;
  }

  /** The largest towns whose names fit in the map, stand apart, and hide no dot. */
  #townLabels(hasDot) {
    const view = this.#view;
    const placed = [];
    for (const town of this.#towns) {
      const { x, y } = view.toPixel(town);
      const end = x + 10 + TOWN_LETTER_WIDTH * town.name.length;
      const fits = view.shows({ x, y }, TOWN_MARGIN) && x > 2 * TOWN_MARGIN && end < view.width;
      const isApart = (other) =>
        Math.abs(other.x - x) > TOWN_GAP.x || Math.abs(other.y - y) > TOWN_GAP.y;
      if (!fits || !placed.every(isApart)) continue;

      let hidesDot = false;
      for (let along = x - 4; along < end; along += 4) {
        hidesDot ||= hasDot(along, y - 4) || hasDot(along, y + 4);
      }
      if (!hidesDot) placed.push({ name: town.name, x, y });
      if (placed.length >= view.width / PIXELS_PER_TOWN) break;
    }
    return placed.map(({ name, x, y }) =>
      placedLabel("town", name, { left: `${x}px`, top: `${y}px` }),
    );
  }
}

function stroke(context, path, colour, width) {
  Object.assign(context, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  context.stroke(path);
}

/** It is edged with white, and so shows against any colour. */
export function drawRing(context, { x, y }, radius, colour) {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  stroke(context, path, "white", 4.5);
  stroke(context, path, colour, 2);
}

/** 0 and 180 degrees are in neither hemisphere. */
function degreesLabel(degrees, negative, positive) {
  const size = Number(Math.abs(degrees).toFixed(8));
  const hemisphere = degrees < 0 ? negative : positive;
  return `${tickLabel(size)}°${size % 180 === 0 ? "" : hemisphere}`;
}
