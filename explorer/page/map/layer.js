// A statement's result, which the server holds and cuts into tiles.

import { call, callForBytes, LayerDropped } from "../api.js";
import { TILE_SIZE } from "./camera.js";

const TILE_WORDS = TILE_SIZE * TILE_SIZE;

export class Layer {
  /** A composite takes its colours from the layer `partner`, if one is given. */
  static async open(statement, options, partner = null) {
    const layer = new Layer();
    layer.statement = statement;
    layer.partner = partner;
    await layer.#run(options);
    return layer;
  }

  /** The index of that band, or else of the first. */
  bandNamed(name) {
    const index = this.bands.findIndex((band) => band.name === name);
    return Math.max(index, 0);
  }

  /** Each tile's words, or null for a tile that has no site. */
  async tiles(band, tiles, options) {
    const parameters = { band, tiles: tiles.map(({ z, x, y }) => [z, x, y]) };
    const bytes = await this.#call(callForBytes, "tiles", parameters, options);

    const words = new Uint32Array(bytes);
    let next = tiles.length;
    return tiles.map((_, index) => {
      if (words[index] === 0) return null;
      next += TILE_WORDS;
      return words.subarray(next - TILE_WORDS, next);
    });
  }

  /** The site that is drawn at a place, with its value in each band, or null. */
  siteAt({ lon, lat }, zoom, options) {
    return this.#call(call, "site", { lon, lat, zoom }, options);
  }

  async #run(options) {
    const parameters = { statement: this.statement, colours_of: this.partner?.id };
    const { id, bounds, notes, bands } = await call("layer", parameters, options);
    Object.assign(this, { id, bounds, notes, bands });
  }

  /** The server keeps only the last few layers, so this one may have to be run again. */
  async #call(send, name, parameters, options) {
    try {
      return await send(name, { layer: this.id, ...parameters }, options);
    } catch (error) {
      if (!(error instanceof LayerDropped)) throw error;
      await this.partner?.#run(options);
      await this.#run(options);
      return send(name, { layer: this.id, ...parameters }, options);
    }
  }
}
