// Borders and towns, over the data. They are drawn once for each view, on a canvas of their own.

import { call } from "../api.js";
import { toWorld } from "./camera.js";

/** From the faintest, which is drawn first. */
const LINES = {
  county: { width: 0.6, alpha: 0.3 },
  state: { width: 0.9, alpha: 0.55 },
  country: { width: 1, alpha: 0.6 },
};

/** The square pixels of screen for each town that is named. */
const ROOM_FOR_TOWN = 36_000;
const TOWN_MARGIN = 14;

/** A line's points in world coordinates, as x, y, x, y... */
function projected(degrees) {
  const points = new Float64Array(degrees.length);
  for (let index = 0; index < degrees.length; index += 2) {
    const { x, y } = toWorld(degrees[index], degrees[index + 1]);
    points[index] = x;
    points[index + 1] = y;
  }
  return points;
}

function overlaps(a, b) {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

export class Borders {
  isOn = true;
  #canvas = new OffscreenCanvas(1, 1);
  #borders = [];
  #towns = [];
  /** The middle of the view that the lines came for, in their own range of longitudes. */
  #middle = 0.5;
  #drawnFor = null;
  #askedFor = null;
  #timer = null;
  #controller = null;

  constructor(onLoad) {
    this.onLoad = onLoad;
  }

  /** Asks for those of this view, if the map stays still for so long. */
  follow(camera, delay) {
    clearTimeout(this.#timer);
    if (!this.isOn || this.#askedFor === camera.key) return;
    this.#timer = setTimeout(() => this.#load(camera), delay);
  }

  draw(context, camera, theme) {
    if (!this.isOn || this.#borders.length + this.#towns.length === 0) return;
    const key = `${camera.key} ${theme.ink} ${devicePixelRatio}`;
    if (key !== this.#drawnFor) {
      this.#drawnFor = key;
      this.#canvas.width = context.canvas.width;
      this.#canvas.height = context.canvas.height;

      const own = this.#canvas.getContext("2d");
      own.scale(devicePixelRatio, devicePixelRatio);
      this.#drawLines(own, camera, theme);
      this.#drawTowns(own, camera, theme);
    }
    context.drawImage(this.#canvas, 0, 0);
  }

  async #load(camera) {
    this.#askedFor = camera.key;
    this.#controller?.abort();
    this.#controller = new AbortController();

    // The map is of use without them, so a failure leaves those that it has.
    const { bounds } = camera;
    const parameters = { bounds, zoom: Math.round(camera.zoom) };
    const reply = await call("basemap", parameters, { signal: this.#controller.signal }).catch(
      () => null,
    );
    if (!reply) return;

    this.#borders = reply.borders.map(({ kind, lines }) => ({ kind, lines: lines.map(projected) }));
    this.#towns = reply.towns;
    this.#middle = toWorld((bounds[0] + bounds[2]) / 2, 0).x;
    this.#drawnFor = null;
    this.onLoad();
  }

  #drawLines(context, camera, theme) {
    const corner = camera.worldAt(0, 0);
    const left = corner.x - Math.round(camera.x - this.#middle);
    const { scale } = camera;
    context.strokeStyle = theme.border;
    context.lineJoin = "bevel";

    for (const [kind, { width, alpha }] of Object.entries(LINES)) {
      context.beginPath();
      const lines = this.#borders
        .filter((border) => border.kind === kind)
        .flatMap((border) => border.lines);
      for (const points of lines) {
        context.moveTo((points[0] - left) * scale, (points[1] - corner.y) * scale);
        for (let index = 2; index < points.length; index += 2) {
          context.lineTo((points[index] - left) * scale, (points[index + 1] - corner.y) * scale);
        }
      }
      context.lineWidth = width;
      context.globalAlpha = alpha;
      context.stroke();
    }
    context.globalAlpha = 1;
  }

  /** Towns come largest first. One is left out if its name would crowd a larger one's. */
  #drawTowns(context, camera, theme) {
    Object.assign(context, {
      font: `500 11.5px ${theme.font}`,
      textBaseline: "middle",
      lineJoin: "round",
    });
    Object.assign(context, { fillStyle: theme.ink, strokeStyle: theme.halo, lineWidth: 3 });
    const most = Math.max(6, (camera.width * camera.height) / ROOM_FOR_TOWN);
    const taken = [];

    for (const town of this.#towns) {
      if (taken.length >= most) break;
      const { left, top } = camera.screenOf(town);
      const right = left + 6 + context.measureText(town.name).width;
      const isOnScreen = left > 4 && right < camera.width && top > 8 && top < camera.height - 8;
      const box = {
        left: left - TOWN_MARGIN,
        right: right + TOWN_MARGIN,
        top: top - TOWN_MARGIN,
        bottom: top + TOWN_MARGIN,
      };
      if (!isOnScreen || taken.some((other) => overlaps(box, other))) continue;

      taken.push(box);
      context.beginPath();
      context.arc(left, top, 1.8, 0, 2 * Math.PI);
      context.stroke();
      context.fill();
      context.strokeText(town.name, left + 6, top);
      context.fillText(town.name, left + 6, top);
    }
  }
}
