// OpenStreetMap's tiles, under the data. This is the only code that reaches past the server, and
// only the user's own switch turns it on.

import { drawTile, tileKey } from "./tiles.js";

const MOST_ZOOM = 19;
const MOST_KEPT = 300;

/** Tiles are not asked for while the map is moving, to spare the servers that give them freely. */
const SETTLE_MS = 150;

export const ONLINE_CREDIT = "© OpenStreetMap contributors";

export class OnlineMap {
  isOn = false;
  #images = new Map();
  #timer = null;

  constructor({ onLoad, onError }) {
    this.onLoad = onLoad;
    this.onError = onError;
  }

  setOn(isOn) {
    this.isOn = isOn;
    clearTimeout(this.#timer);
    this.#images.clear();
  }

  draw(context, camera) {
    if (!this.isOn) return;
    const visible = camera.visibleTiles(Math.min(Math.round(camera.zoom), MOST_ZOOM));
    for (const tile of visible) drawTile(context, tile, (each) => this.#loaded(each));

    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      for (const tile of visible) this.#fetch(tileKey(tile));
    }, SETTLE_MS);
  }

  #loaded(tile) {
    const image = this.#images.get(tileKey(tile));
    return image?.complete && image.naturalWidth > 0 ? image : undefined;
  }

  #fetch(key) {
    if (this.#images.has(key)) return;
    if (this.#images.size >= MOST_KEPT) this.#images.delete(this.#images.keys().next().value);

    const image = new Image();
    // Otherwise the canvas could not be saved as a picture.
    image.crossOrigin = "anonymous";
    image.addEventListener("load", this.onLoad);
    image.addEventListener("error", this.onError);
    image.src = `https://tile.openstreetmap.org/${key}.png`;
    this.#images.set(key, image);
  }
}
