// The outline of a county, or of a row's polygon, and the pixels that it fills.

import { fromSteps } from "./columns.js";

export class Shape {
  /** Outer rings and holes alike, each as its `xs` and `ys` on the view's plane. */
  #rings;

  constructor([site, rings], lonScale) {
    this.site = site;
    this.#rings = rings.map(([lons, lats]) => ({
      xs: Float64Array.from(fromSteps(lons), (lon) => lon * lonScale),
      ys: Float64Array.from(fromSteps(lats), (lat) => -lat),
    }));
    [this.left, this.right] = extremes(this.#rings.map((ring) => ring.xs));
    [this.top, this.bottom] = extremes(this.#rings.map((ring) => ring.ys));
  }

  /**
   * Gives its site to each pixel whose centre an odd number of its rings enclose. The image starts
   * at `corner` on the plane, and has `scale` pixels to a unit of that.
   */
  fill({ width, height, siteAt }, corner, scale) {
    const isBeside = this.right < corner.x || this.left > corner.x + width / scale;
    const isBeyond = this.bottom < corner.y || this.top > corner.y + height / scale;
    if (isBeside || isBeyond) return;

    // For each row of pixels, where the edges cross it.
    const crossings = new Map();
    for (const { xs, ys } of this.#rings) {
      for (let end = 1; end < xs.length; end++) {
        const y0 = (ys[end - 1] - corner.y) * scale;
        const y1 = (ys[end] - corner.y) * scale;
        const endRow = Math.min(Math.round(Math.max(y0, y1)), height);
        for (let row = Math.max(Math.round(Math.min(y0, y1)), 0); row < endRow; row++) {
          const x = xs[end - 1] + ((xs[end] - xs[end - 1]) * (row + 0.5 - y0)) / (y1 - y0);
          if (!crossings.has(row)) crossings.set(row, []);
          crossings.get(row).push(Math.round((x - corner.x) * scale));
        }
      }
    }

    for (const [row, columns] of crossings) {
      columns.sort((a, b) => a - b);
      const line = siteAt.subarray(row * width, (row + 1) * width);
      for (let pair = 0; pair < columns.length; pair += 2) {
        line.fill(this.site, Math.max(columns[pair], 0), Math.max(columns[pair + 1], 0));
      }
    }
  }
}

/** The least and the greatest number in some lists. */
function extremes(lists) {
  let least = Infinity;
  let greatest = -Infinity;
  for (const list of lists) {
    for (const number of list) {
      least = Math.min(least, number);
      greatest = Math.max(greatest, number);
    }
  }
  return [least, greatest];
}
