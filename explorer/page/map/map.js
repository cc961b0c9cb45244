// The map's canvas. From the bottom it draws the online map, the data, the borders and the marks.
//
// It sends "move" when the camera moves, "draw" after each frame, "pick", "doublepick" and "point"
// with a position, and "trouble" with an error.

import { listenForGestures } from "../gestures.js";
import { Borders } from "./borders.js";
import { Camera, toWorld } from "./camera.js";
import { drawMarks } from "./marks.js";
import { OnlineMap } from "./online.js";

const FLIGHT_MS = 450;

/** Borders wait for the data, unless that is slow. */
const BORDERS_DELAY_MS = { afterData: 40, withoutData: 900 };

function readTheme() {
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(name).trim();
  return {
    font: style.fontFamily,
    ground: colour("--map-ground"),
    border: colour("--map-border"),
    halo: colour("--map-halo"),
    ink: colour("--ink"),
    muted: colour("--muted"),
    surface: colour("--surface"),
  };
}

export class MapCanvas extends EventTarget {
  camera = new Camera();
  theme = readTheme();
  borders = new Borders(() => this.redraw());
  online = new OnlineMap({
    onLoad: () => this.redraw(),
    onError: () => this.#send("trouble", new Error("The online base map could not be loaded")),
  });

  /** One tile set, or two to swipe between; and the share of the width that the first has. */
  tileSets = [];
  split = 0.5;
  opacity = 1;

  /** Whether what is drawn is about to be replaced. */
  isStale = true;

  #marks = new Map();
  #frame = null;
  #flight = null;

  constructor(canvas) {
    super();
    this.canvas = canvas;
    this.context = canvas.getContext("2d", { alpha: false });
    this.#listen();
    this.measure();
  }

  /** Calls the listener with each event's detail. */
  on(name, listener) {
    this.addEventListener(name, (event) => listener(event.detail));
  }

  setTileSets(tileSets) {
    for (const old of this.tileSets) old.stop();
    this.tileSets = tileSets;
    this.isStale = false;
    this.draw();
  }

  markStale() {
    this.isStale = true;
    delete document.body.dataset.drawn;
  }

  /** Marks are in named groups, so that each owner can replace its own. */
  setMarks(group, marks) {
    if (marks.length === 0 && !this.#marks.get(group)?.length) return;
    this.#marks.set(group, marks);
    this.redraw();
  }

  clearMarks() {
    this.#marks.clear();
    this.redraw();
  }

  tileSetAt(left) {
    return left < this.split * this.camera.width ? this.tileSets[0] : this.tileSets.at(-1);
  }

  /** Changes the camera by `change(camera)`. */
  move(change) {
    cancelAnimationFrame(this.#flight);
    change(this.camera);
    delete document.body.dataset.drawn;
    this.redraw();
    this.#send("move");
  }

  zoomBy(factor) {
    this.move((camera) => camera.zoomAbout(factor, camera.width / 2, camera.height / 2));
  }

  jumpTo({ lon, lat, zoom }) {
    this.move((camera) => camera.moveTo({ ...toWorld(lon, lat), zoom }));
  }

  /** Glides to a position in world coordinates, the shorter way round. */
  flyTo(target) {
    const { x, y, zoom } = this.camera;
    const dx = target.x - x - Math.round(target.x - x);
    const duration = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : FLIGHT_MS;
    const start = performance.now();

    const step = () => {
      const time = duration > 0 ? Math.min(1, (performance.now() - start) / duration) : 1;
      const eased = time * time * (3 - 2 * time);
      const position = {
        x: x + dx * eased,
        y: y + (target.y - y) * eased,
        zoom: zoom + (target.zoom - zoom) * eased,
      };
      this.move((camera) => camera.moveTo(position));
      if (time < 1) this.#flight = requestAnimationFrame(step);
    };
    step();
  }

  /** Fits the canvas to its box, and gives whether that had changed. */
  measure() {
    const { width, height } = this.canvas.getBoundingClientRect();
    const pixels = [width, height].map((side) => Math.round(side * devicePixelRatio));
    const isSame = pixels[0] === this.canvas.width && pixels[1] === this.canvas.height;
    if (isSame || pixels.includes(0)) return false;

    Object.assign(this.camera, { width, height });
    this.camera.moveTo(this.camera);
    [this.canvas.width, this.canvas.height] = pixels;
    this.redraw();
    return true;
  }

  redraw() {
    this.#frame ??= requestAnimationFrame(() => this.draw());
  }

  draw() {
    cancelAnimationFrame(this.#frame);
    this.#frame = null;
    const { context, camera, theme } = this;

    context.fillStyle = theme.ground;
    context.fillRect(0, 0, this.canvas.width, this.canvas.height);
    this.online.draw(context, camera);
    const isWhole = this.#drawData() && !this.isStale;
    this.borders.draw(context, camera, theme);
    drawMarks(context, camera, [...this.#marks.values()].flat(), theme);

    const hasData = this.tileSets.length > 0 && !this.isStale;
    this.borders.follow(camera, BORDERS_DELAY_MS[hasData ? "afterData" : "withoutData"]);
    this.#send("draw");
    this.#reportDrawn(isWhole);
  }

  /** Gives whether every tile in view was there. */
  #drawData() {
    const { context, camera } = this;
    const { width, height } = this.canvas;
    const edges =
      this.tileSets.length === 2 ? [0, Math.round(this.split * width), width] : [0, width];
    const listeners = {
      onLoad: () => this.redraw(),
      onError: (error) => this.#send("trouble", error),
    };

    const drawPane = (tileSet, index) => {
      context.save();
      context.beginPath();
      context.rect(edges[index], 0, edges[index + 1] - edges[index], height);
      context.clip();
      context.globalAlpha = this.opacity;
      const isWhole = tileSet.draw(context, camera);
      context.restore();
      if (!isWhole) tileSet.follow(camera, listeners);
      return isWhole;
    };
    return this.tileSets.map(drawPane).every(Boolean);
  }

  /** Tests and benchmarks wait for this. */
  #reportDrawn(isWhole) {
    const { dataset } = document.body;
    if (!isWhole || this.tileSets.length === 0) {
      delete dataset.drawn;
    } else if (dataset.drawn === undefined) {
      dataset.drawn = this.tileSets.map((tileSet) => tileSet.layer.statement).join(";\n");
      performance.mark("drawn");
    }
  }

  #send(name, detail = null) {
    this.dispatchEvent(new CustomEvent(name, { detail }));
  }

  #listen() {
    const position = (left, top, event) => ({
      left,
      top,
      event,
      ...this.camera.placeAt(left, top),
    });
    listenForGestures(this.canvas, {
      pan: (dx, dy) => this.move((camera) => camera.pan(dx, dy)),
      zoom: (factor, left, top) => this.move((camera) => camera.zoomAbout(factor, left, top)),
      pick: (...at) => this.#send("pick", position(...at)),
      doublePick: (...at) => this.#send("doublepick", position(...at)),
      hover: (...at) => this.#send("point", position(...at)),
      leave: () => this.#send("point"),
    });

    // Resizing clears the canvas, so it is drawn again before the browser paints.
    new ResizeObserver(() => this.measure() && this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.theme = readTheme();
      this.redraw();
    });
  }
}
