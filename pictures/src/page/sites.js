// Where the sites are, and which of them each pixel shows: the nearest whose footprint covers it.

/** The radius of a dot, in pixels. */
const DOT_RADIUS = 6;

export class Sites {
  /** `data` is a scene's. The first rows of `columns` are its sites. */
  constructor({ siteCount, footprints, lonScale }, columns, view) {
    this.count = siteCount;
    this.areDots = footprints.kind === "dots";
    this.areRound = footprints.kind !== "cells";

    // However far out the view is, a site keeps this radius in pixels. The fewer, the larger.
    this.leastRadius = siteCount < 1000 ? 3.5 : siteCount < 10_000 ? 2.5 : 0.75;
    if (this.areDots) this.leastRadius = DOT_RADIUS;

    // All are on the view's plane.
    this.xs = new Float64Array(siteCount);
    this.ys = new Float64Array(siteCount);
    this.halfWidths = new Float64Array(siteCount);
    this.halfHeights = new Float64Array(siteCount);

    const lons = columns.numbers("lon");
    const lats = columns.numbers("lat");
    for (let site = 0; site < siteCount; site++) {
      const { x, y } = view.onPlane(lons[site], lats[site]);
      this.xs[site] = x;
      this.ys[site] = y;
      if (this.areDots) continue;

      const radius = (footprints.radius * (footprints.percents?.[site] ?? 100)) / 100;
      const cosine = Math.max(Math.cos((lats[site] * Math.PI) / 180), 0.05);
      const stretch = footprints.isGeographic ? lonScale : lonScale / cosine;
      this.halfWidths[site] = (footprints.halfWidth ?? radius) * stretch;
      this.halfHeights[site] = footprints.halfHeight ?? radius;
    }
  }

  position(site) {
    return { x: this.xs[site], y: this.ys[site] };
  }

  /** The site at each pixel of a view, or -1. It has `density` pixels to one of the view's. */
  rasterise(view, density) {
    const width = Math.round(view.width * density);
    const height = Math.round(view.height * density);
    const siteAt = new Int32Array(width * height).fill(-1);
    const nearestSquared = new Float32Array(width * height).fill(Infinity);

    const corner = view.fromPixel(0, 0);
    const scale = view.scale * density;
    const leastRadius = this.leastRadius * density;
    for (let site = 0; site < this.count; site++) {
      // Less a half, so that whole numbers are the centres of pixels.
      const siteX = (this.xs[site] - corner.x) * scale - 0.5;
      const siteY = (this.ys[site] - corner.y) * scale - 0.5;
      const halfWidth = Math.max(this.halfWidths[site] * scale, leastRadius);
      const halfHeight = Math.max(this.halfHeights[site] * scale, leastRadius);
      if (siteX + halfWidth < 0 || siteX - halfWidth > width) continue;

      const lastY = Math.min(Math.floor(siteY + halfHeight), height - 1);
      for (let y = Math.max(Math.ceil(siteY - halfHeight), 0); y <= lastY; y++) {
        const dy = y - siteY;
        const reach = this.areRound ? halfWidth * Math.sqrt(1 - (dy / halfHeight) ** 2) : halfWidth;
        const lastX = Math.min(Math.floor(siteX + reach), width - 1);
        for (let x = Math.max(Math.ceil(siteX - reach), 0); x <= lastX; x++) {
          const squared = (x - siteX) * (x - siteX) + dy * dy;
          const pixel = y * width + x;
          if (squared < nearestSquared[pixel]) {
            nearestSquared[pixel] = squared;
            siteAt[pixel] = site;
          }
        }
      }
    }

    /** The site at a pixel of the view, or -1. */
    const at = (x, y) =>
      view.shows({ x, y })
        ? (siteAt[Math.floor(y * density) * width + Math.floor(x * density)] ?? -1)
        : -1;
    return { width, height, density, siteAt, at };
  }
}
