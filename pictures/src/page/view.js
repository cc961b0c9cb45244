// The part of the map that is shown.
//
// The map lies on a plane whose unit is a degree of latitude: x is longitude times `lonScale`, and y
// is latitude south. Pixels are those of CSS, from the top left corner of the map's box.

import { clamp } from "./elements.js";

export class View {
  width = 1;
  height = 1;
  /** How many times larger than when all is in view. */
  zoom = 1;
  /** Pixels to a unit of the plane, at the closest. */
  maxScale = Infinity;

  #lonScale;
  /** The centre and size of all that must fit, on the plane. */
  #whole;

  constructor({ bounds: [west, south, east, north], lonScale }) {
    this.#lonScale = lonScale;
    this.#whole = {
      x: (lonScale * (west + east)) / 2,
      y: -(south + north) / 2,
      width: lonScale * (east - west),
      height: north - south,
    };
    this.centre = { x: this.#whole.x, y: this.#whole.y };
  }

  /** The whole map's width over its height. */
  get shape() {
    return this.#whole.width / this.#whole.height;
  }

  get #wholeScale() {
    return Math.min(this.width / this.#whole.width, this.height / this.#whole.height);
  }

  /** Pixels to a unit of the plane. */
  get scale() {
    return this.zoom * this.#wholeScale;
  }

  /** Of longitude. */
  get degreesPerPixel() {
    return 1 / (this.scale * this.#lonScale);
  }

  /** The whole turns, in degrees, that bring a longitude nearest to the map. */
  lonShift(lon) {
    return 360 * Math.round((this.#whole.x / this.#lonScale - lon) / 360);
  }

  onPlane(lon, lat, shift = this.lonShift(lon)) {
    return { x: (lon + shift) * this.#lonScale, y: -lat };
  }

  toPixel({ x, y }) {
    return {
      x: (x - this.centre.x) * this.scale + this.width / 2,
      y: (y - this.centre.y) * this.scale + this.height / 2,
    };
  }

  fromPixel(x, y) {
    return {
      x: this.centre.x + (x - this.width / 2) / this.scale,
      y: this.centre.y + (y - this.height / 2) / this.scale,
    };
  }

  /** Its edges in degrees. East of 180, longitudes go on rising. */
  edges() {
    const first = this.fromPixel(0, 0);
    const last = this.fromPixel(this.width, this.height);
    const [west, east] = [first.x / this.#lonScale, last.x / this.#lonScale];
    return { west, east, south: -last.y, north: -first.y };
  }

  /** Whether a pixel is in the box, and so far from its edges. */
  shows({ x, y }, margin = 0) {
    return x >= margin && x < this.width - margin && y >= margin && y < this.height - margin;
  }

  resize(width, height) {
    this.width = width;
    this.height = height;
    this.centreOn(this.centre);
  }

  /** As near as it can, without showing anything that the whole view does not. */
  centreOn({ x, y }) {
    const slack = (pixels) => (pixels / this.#wholeScale - pixels / this.scale) / 2;
    const whole = this.#whole;
    this.centre = {
      x: clamp(x, whole.x - slack(this.width), whole.x + slack(this.width)),
      y: clamp(y, whole.y - slack(this.height), whole.y + slack(this.height)),
    };
  }

  panBy(dx, dy) {
    this.centreOn({ x: this.centre.x - dx / this.scale, y: this.centre.y - dy / this.scale });
  }

  /** What is at the pixel `x`, `y` stays there. */
  zoomBy(factor, x, y) {
    const fixed = this.fromPixel(x, y);
    this.zoom = clamp(this.zoom * factor, 1, Math.max(this.maxScale / this.#wholeScale, 4));
    const moved = this.toPixel(fixed);
    this.panBy(x - moved.x, y - moved.y);
  }
}
