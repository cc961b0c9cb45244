// Which part of the world is on screen, in Web Mercator.
//
// World coordinates go from 0 to 1, eastwards from 180° W and southwards from the top. The world
// repeats to the east and west, so a view can straddle 180°.

export const TILE_SIZE = 256;

/** Here a pixel of 10 m is some 70 on screen. */
const MOST_ZOOM = 20;
const MOST_LATITUDE = 85.051129;
const EQUATOR_KM = 40075.017;
const RADIANS = Math.PI / 180;

export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

export function toWorld(lon, lat) {
  const sine = Math.sin(clamp(lat, -MOST_LATITUDE, MOST_LATITUDE) * RADIANS);
  return { x: lon / 360 + 0.5, y: 0.5 - Math.atanh(sine) / (2 * Math.PI) };
}

export function fromWorld(x, y) {
  const lat = Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) / RADIANS;
  return { lon: (x - Math.floor(x) - 0.5) * 360, lat };
}

export class Camera {
  x = 0.5;
  y = 0.5;
  zoom = 2;
  width = 1;
  height = 1;

  /** The world's width in CSS pixels. */
  get scale() {
    return TILE_SIZE * 2 ** this.zoom;
  }

  get place() {
    return { ...fromWorld(this.x, this.y), zoom: this.zoom };
  }

  /** Differs whenever what is on screen does. */
  get key() {
    return [this.x, this.y, this.zoom, this.width, this.height].join();
  }

  get kmPerPixel() {
    return (EQUATOR_KM * Math.cos(this.place.lat * RADIANS)) / this.scale;
  }

  /** The tiles' level. A dense screen gets finer tiles, though not four times as many. */
  get tileZoom() {
    return Math.max(0, Math.round(this.zoom + (devicePixelRatio >= 2 ? 0.5 : 0)));
  }

  /** West, south, east and north. East may pass 180. */
  get bounds() {
    const { lon: west, lat: north } = this.placeAt(0, 0);
    const south = this.placeAt(0, this.height).lat;
    return [west, south, west + Math.min(360, (360 * this.width) / this.scale), north];
  }

  moveTo({ x, y, zoom }) {
    this.zoom = this.#allowedZoom(zoom);
    this.x = x - Math.floor(x);
    this.y = clamp(y, 0, 1);
  }

  pan(dx, dy) {
    this.moveTo({ x: this.x - dx / this.scale, y: this.y - dy / this.scale, zoom: this.zoom });
  }

  /** What is under that point of the screen stays there. */
  zoomAbout(factor, left, top) {
    const fixed = this.worldAt(left, top);
    this.zoom = this.#allowedZoom(this.zoom + Math.log2(factor));
    const now = this.worldAt(left, top);
    this.moveTo({ x: this.x + fixed.x - now.x, y: this.y + fixed.y - now.y, zoom: this.zoom });
  }

  /** The position that shows all of some bounds. */
  framing([west, south, east, north]) {
    const first = toWorld(west, north);
    const last = toWorld(east < west ? east + 360 : east, south);
    const scale =
      0.88 * Math.min(this.width / (last.x - first.x), this.height / (last.y - first.y));
    // A single point has no size, and is shown among its streets.
    const zoom = Number.isFinite(scale) ? Math.log2(scale / TILE_SIZE) : 14;
    return { x: (first.x + last.x) / 2, y: (first.y + last.y) / 2, zoom: this.#allowedZoom(zoom) };
  }

  /** Whether the centre is within some bounds, and they are no mere speck. */
  showsWell(bounds) {
    const [west, south, east, north] = bounds;
    const { lon, lat } = this.place;
    const isWithin = (lon - west + 720) % 360 <= east - west && south <= lat && lat <= north;
    return isWithin && this.framing(bounds).zoom < this.zoom + 2;
  }

  worldAt(left, top) {
    return {
      x: this.x + (left - this.width / 2) / this.scale,
      y: this.y + (top - this.height / 2) / this.scale,
    };
  }

  placeAt(left, top) {
    const { x, y } = this.worldAt(left, top);
    return fromWorld(x, y);
  }

  /** Where a place is on screen: that copy of it which is nearest to `nearX`. */
  screenOf({ lon, lat }, nearX = this.x) {
    const { x, y } = toWorld(lon, lat);
    return {
      left: (x + Math.round(nearX - x) - this.x) * this.scale + this.width / 2,
      top: (y - this.y) * this.scale + this.height / 2,
    };
  }

  /** The tiles of a level that are on screen, each with its box there in whole device pixels. */
  visibleTiles(z = this.tileZoom) {
    const count = 2 ** z;
    const first = this.worldAt(0, 0);
    const last = this.worldAt(this.width, this.height);
    const edge = (index, start) =>
      Math.round((index / count - start) * this.scale * devicePixelRatio);

    const tiles = [];
    for (let y = Math.max(0, Math.floor(first.y * count)); y < Math.min(1, last.y) * count; y++) {
      for (let column = Math.floor(first.x * count); column < last.x * count; column++) {
        const left = edge(column, first.x);
        const top = edge(y, first.y);
        const box = [left, top, edge(column + 1, first.x) - left, edge(y + 1, first.y) - top];
        tiles.push({ z, x: ((column % count) + count) % count, y, box });
      }
    }
    return tiles;
  }

  /** At the least, the world is as wide as the screen. */
  #allowedZoom(zoom) {
    return clamp(zoom, Math.max(0, Math.log2(this.width / TILE_SIZE)), MOST_ZOOM);
  }
}
