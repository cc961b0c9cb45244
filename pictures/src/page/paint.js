// A scene's sites as an image.

import { BACKGROUND, INK, mixed, WHITE } from "./colours.js";

/** From this radius in pixels, a cell is large enough to be seen alone and to have edges. */
export const LEGIBLE_RADIUS = 7;

/** How much of a site's colour is left when it is not lit. */
const UNLIT_SHARE = 0.1;

/** The colours of the sites, with those that are not lit faded. */
export function withLighting(colours, lit) {
  if (!lit) return colours;
  return colours.map((colour, site) =>
    lit[site] ? colour : mixed(BACKGROUND, colour, UNLIT_SHARE),
  );
}

/** Sites take the colours `left` up to the share `split` of the width, and then `right`. */
export function paintSites(scene, left, right, split) {
  const { width, height, siteAt } = scene.raster;
  const image = new ImageData(width, height);
  const words = new Uint32Array(image.data.buffer);

  const splitX = split * width;
  for (let y = 0, pixel = 0; y < height; y++) {
    for (let x = 0; x < width; x++, pixel++) {
      const site = siteAt[pixel];
      words[pixel] = site < 0 ? BACKGROUND : (x < splitX ? left : right)[site];
    }
  }

  if (scene.sites.areDots) paintRims(scene, words);
  else if (scene.view.zoom > 1) paintEdges(scene, words);
  if (scene.picked >= 0 && scene.radiusOf(scene.picked) >= LEGIBLE_RADIUS) {
    paintPicked(scene, words);
  }
  return image;
}

/** Whether a pixel is within so many of one that shows something else. */
function isNearEdge({ width, siteAt }, pixel, reach) {
  const site = siteAt[pixel];
  return (
    siteAt[pixel - reach] !== site ||
    siteAt[pixel + reach] !== site ||
    siteAt[pixel - reach * width] !== site ||
    siteAt[pixel + reach * width] !== site
  );
}

/** Dots get a dark rim, so that pale ones show. */
function paintRims({ raster, lit }, words) {
  for (let pixel = 0; pixel < words.length; pixel++) {
    const site = raster.siteAt[pixel];
    if (site >= 0 && isNearEdge(raster, pixel, 1)) {
      words[pixel] = mixed(words[pixel], INK, !lit || lit[site] ? 1 : 0.2);
    }
  }
}

/** Large cells get a faint edge, so that one can be told from others of its colour. */
function paintEdges({ raster: { width, siteAt }, sites, view }, words) {
  const leastHalfHeight = LEGIBLE_RADIUS / view.scale;
  for (let pixel = width; pixel < words.length; pixel++) {
    const site = siteAt[pixel];
    const isEdge = site !== siteAt[pixel - 1] || site !== siteAt[pixel - width];
    if (isEdge && site >= 0 && sites.halfHeights[site] >= leastHalfHeight) {
      words[pixel] = mixed(words[pixel], WHITE, 0.35);
    }
  }
}

/** A dark line just inside the picked cell, and a white one inside that. */
function paintPicked({ raster, picked }, words) {
  for (let pixel = 0; pixel < words.length; pixel++) {
    if (raster.siteAt[pixel] !== picked) continue;
    if (isNearEdge(raster, pixel, 2 * raster.density)) words[pixel] = INK;
    else if (isNearEdge(raster, pixel, 3 * raster.density)) words[pixel] = WHITE;
  }
}
