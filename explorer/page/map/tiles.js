// The tiles of one band of a layer: fetched as they come into view, coloured here, and kept.

import { isAbort } from "../api.js";
import { TILE_SIZE } from "./camera.js";
import { floatsOf, painter } from "./colouring.js";

const MOST_IN_CALL = 128;

/** Each takes half a megabyte. A screen that needs more keeps twice what it shows. */
const MOST_KEPT = 200;

const scratch = new ImageData(TILE_SIZE, TILE_SIZE);
const scratchPixels = new Uint32Array(scratch.data.buffer);

export function tileKey({ z, x, y }) {
  return `${z}/${x}/${y}`;
}

/**
 * Draws a tile's box from what `imageOf` has: the tile itself, or while that loads a part of a
 * coarser one, or its four finer ones. `imageOf` gives null for an empty tile, and undefined for
 * one that has not come.
 */
export function drawTile(context, tile, imageOf) {
  for (let levels = 0; levels <= tile.z; levels++) {
    const parts = 2 ** levels;
    const image = imageOf({ z: tile.z - levels, x: tile.x >> levels, y: tile.y >> levels });
    if (image === undefined) continue;

    const side = TILE_SIZE / parts;
    const part = [(tile.x % parts) * side, (tile.y % parts) * side, side, side];
    if (image) context.drawImage(image, ...part, ...tile.box);
    return;
  }

  const [left, top] = tile.box;
  const [width, height] = [tile.box[2] / 2, tile.box[3] / 2];
  for (const across of [0, 1]) {
    for (const down of [0, 1]) {
      const image = imageOf({ z: tile.z + 1, x: 2 * tile.x + across, y: 2 * tile.y + down });
      if (image)
        context.drawImage(image, left + across * width, top + down * height, width, height);
    }
  }
}

export class TileSet {
  /** By key, the least lately used first. */
  #tiles = new Map();
  #paint = null;
  #request = null;
  #failedView = null;

  constructor(layer, band) {
    this.layer = layer;
    this.band = band;
    this.legend = layer.bands[band].legend;
  }

  /** Tiles are coloured again as they are next drawn. */
  setStyle(style) {
    this.#paint = painter(this.legend, style);
  }

  /** Fetches what the camera sees. */
  async load(camera, options) {
    const missing = this.#missing(camera.visibleTiles());
    for (let start = 0; start < missing.length; start += MOST_IN_CALL) {
      const batch = missing.slice(start, start + MOST_IN_CALL);
      const loaded = await this.layer.tiles(this.band, batch, options);
      for (const [index, tile] of batch.entries()) {
        this.#tiles.set(tileKey(tile), { words: loaded[index], canvas: null, paint: null });
      }
    }
  }

  /** Keeps one request going until the view is whole. It is dropped once the view has left it. */
  follow(camera, { onLoad, onError }) {
    const wanted = this.#missing(camera.visibleTiles()).map(tileKey);
    if (wanted.length === 0 || this.#failedView === camera.key) return;
    if (this.#request && wanted.some((key) => this.#request.keys.has(key))) return;

    this.stop();
    const request = { keys: new Set(wanted), controller: new AbortController() };
    this.#request = request;
    const settle = (error) => {
      if (this.#request !== request) return;
      this.#request = null;
      if (error && !isAbort(error)) {
        this.#failedView = camera.key;
        onError(error);
      }
      onLoad();
    };
    this.load(camera, { signal: request.controller.signal }).then(() => settle(null), settle);
  }

  stop() {
    this.#request?.controller.abort();
    this.#request = null;
  }

  /** Gives whether every tile in view has come. */
  draw(context, camera) {
    const visible = camera.visibleTiles();
    for (const tile of visible) drawTile(context, tile, (each) => this.#imageOf(each));

    for (const key of this.#tiles.keys()) {
      if (this.#tiles.size <= Math.max(MOST_KEPT, 2 * visible.length)) break;
      this.#tiles.delete(key);
    }
    return this.#missing(visible).length === 0;
  }

  /** The amount or class at a point of the world: null if it has none, undefined if no site. */
  valueAt({ x, y }, z) {
    const column = Math.floor((x - Math.floor(x)) * TILE_SIZE * 2 ** z);
    const row = Math.floor(y * TILE_SIZE * 2 ** z);
    const key = tileKey({ z, x: Math.floor(column / TILE_SIZE), y: Math.floor(row / TILE_SIZE) });
    const words = this.#tiles.get(key)?.words;
    if (!words || this.legend.kind === "composite") return undefined;

    const value = floatsOf(words)[(row % TILE_SIZE) * TILE_SIZE + (column % TILE_SIZE)];
    if (Number.isNaN(value)) return undefined;
    if (value === -Infinity) return null;
    return this.legend.kind === "classes" ? this.legend.classes[value].name : value;
  }

  #missing(tiles) {
    return tiles.filter((tile) => !this.#tiles.has(tileKey(tile)));
  }

  #imageOf(position) {
    const key = tileKey(position);
    const tile = this.#tiles.get(key);
    if (!tile) return undefined;
    this.#tiles.delete(key);
    this.#tiles.set(key, tile);

    if (tile.words && tile.paint !== this.#paint) {
      tile.canvas ??= new OffscreenCanvas(TILE_SIZE, TILE_SIZE);
      tile.paint = this.#paint;
      tile.paint(tile.words, scratchPixels);
      tile.canvas.getContext("2d").putImageData(scratch, 0, 0);
    }
    return tile.canvas;
  }
}
