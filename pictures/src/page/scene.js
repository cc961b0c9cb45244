// What the maps of one figure share: the sites, the view, and which sites are picked and lit.

import { Basemap } from "./basemap.js";
import { Columns } from "./columns.js";
import { oncePerFrame } from "./elements.js";
import { Sites } from "./sites.js";
import { View } from "./view.js";

/** At the closest zoom, the smallest footprint has this radius in pixels, */
const CLOSEST_RADIUS = 90;
/** but there are no more pixels to a degree than this, which is about ten to a metre. */
const CLOSEST_SCALE = 1e6;

export class Scene {
  /** Each has a `draw()`. They are all of one size. */
  maps = [];
  /** The site whose values are kept on screen, or -1. */
  picked = -1;
  /** For each site, whether it keeps its colour. Null lights them all. */
  lit = null;
  /** More lines to show of a site, after its columns. */
  moreLines = () => [];

  #raster = null;

  redraw = oncePerFrame(() => {
    for (const map of this.maps) map.draw();
  });

  constructor(data) {
    this.columns = new Columns(data.columns);
    this.view = new View(data);
    this.sites = new Sites(data, this.columns, this.view);
    this.basemap = new Basemap(data, this.view);

    const smallest = this.sites.halfHeights.reduce((least, half) => Math.min(least, half));
    this.view.maxScale = Math.min(CLOSEST_RADIUS / smallest, CLOSEST_SCALE);
  }

  /** Which site each pixel shows, in the view as it is now. */
  get raster() {
    // Dots would look ragged at a screen's own density.
    const density = this.sites.areDots || devicePixelRatio > 1 ? 2 : 1;
    this.#raster ??= this.sites.rasterise(this.view, density);
    return this.#raster;
  }

  /** Calls `change` with the view, and draws what that leaves. */
  move(change) {
    change(this.view);
    this.#raster = null;
    this.redraw();
  }

  light(lit) {
    this.lit = lit;
    this.redraw();
  }

  describe(site) {
    return [...this.columns.describe(site), ...this.moreLines(site)].join("\n");
  }

  /** Where a site is in the view. */
  pixelOf(site) {
    return this.view.toPixel(this.sites.position(site));
  }

  /** Of a site's footprint, in the view's pixels. */
  radiusOf(site) {
    return this.sites.halfHeights[site] * this.view.scale;
  }
}
