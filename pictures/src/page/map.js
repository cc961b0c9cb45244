// One map of a scene: its canvas, its buttons, and what a mouse, fingers and keys do to it.

import { listenForGestures } from "../gestures.js";
import { drawRing } from "./basemap.js";
import { create } from "./elements.js";
import { DIRECTIONS, nearestTo, nextFrom } from "./nearest.js";
import { LEGIBLE_RADIUS, paintSites, withLighting } from "./paint.js";
import { dropKeptTip, keepTip, moveKeptTip, showTip } from "./tip.js";

/** In pixels: how far a tap may miss a site, and how far Shift and an arrow go. */
const SITE_REACH = 16;
const SITE_STRIDE = 80;

/** A site that is reached by keys is kept this far from the map's edges. */
const FOLLOW_MARGIN = 30;

export class SiteMap {
  #scene;
  #canvas;
  #labels = create("div", { class: "labels", "aria-hidden": true });
  /** The sites' colours to the left and the right of the split. */
  #colours = [];
  #split = 1;
  /** Those colours as they were last lit, and by what. */
  #shown = null;

  constructor(scene, title) {
    this.#scene = scene;
    this.#canvas = create("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": `${title}: a map. Arrow keys go from site to site, and plus and minus zoom.`,
    });
    const parts = [this.#canvas, this.#labels, this.#zoomButtons()];
    this.element = create("div", { class: "map" }, ...parts);
    this.element.style.setProperty("--shape", scene.view.shape);

    // The first map's size serves for all.
    if (scene.maps.push(this) === 1) {
      new ResizeObserver(([{ contentRect }]) => {
        const { width, height } = contentRect;
        if (width >= 1 && height >= 1) scene.move((view) => view.resize(width, height));
      }).observe(this.#canvas);
    }
    this.#listen();
  }

  /** A colour for each site. With a second list, the first is for the left of the split. */
  setColours(left, right = left) {
    this.#colours = [left, right];
    this.#shown = null;
    this.#scene.redraw();
  }

  /** As a share of the width. */
  setSplit(share) {
    this.#split = share;
    this.#scene.redraw();
  }

  draw() {
    const scene = this.#scene;
    const { raster, lit, picked } = scene;
    if (this.#shown?.lit !== lit) {
      this.#shown = { lit, colours: this.#colours.map((colours) => withLighting(colours, lit)) };
    }

    // Setting the size also clears the context's transform.
    Object.assign(this.#canvas, { width: raster.width, height: raster.height });
    const context = this.#canvas.getContext("2d");
    context.putImageData(paintSites(scene, ...this.#shown.colours, this.#split), 0, 0);
    context.scale(raster.density, raster.density);
    scene.basemap.draw(context);
    if (picked >= 0 && scene.radiusOf(picked) < LEGIBLE_RADIUS) {
      drawRing(context, scene.pixelOf(picked), 9, "#d4145a");
    }

    const hasDot = (x, y) => scene.sites.areDots && raster.at(x, y) >= 0;
    this.#labels.replaceChildren(...scene.basemap.labels(hasDot));
    this.element.classList.toggle("zoomed", scene.view.zoom > 1);
    moveKeptTip();
  }

  /** Keeps a site's values on screen, or with -1 none. */
  pick(site) {
    const scene = this.#scene;
    dropKeptTip();
    if (site < 0) return;

    const locate = () => {
      const at = scene.pixelOf(site);
      const box = this.#canvas.getBoundingClientRect();
      return scene.view.shows(at) ? { x: box.x + at.x, y: box.y + at.y } : null;
    };
    keepTip(scene.describe(site), locate, () => {
      scene.picked = -1;
      scene.redraw();
    });
    scene.picked = site;
    scene.redraw();
  }

  /** Picks a site, and goes near enough to see it. The list names one by its number. */
  reveal(target) {
    const scene = this.#scene;
    const site = Number(target);
    this.element.scrollIntoView({ block: "nearest" });
    scene.move((view) => {
      if (!scene.sites.areDots) {
        view.zoomBy(Math.max((1.5 * LEGIBLE_RADIUS) / scene.radiusOf(site), 1), 0, 0);
      }
      view.centreOn(scene.sites.position(site));
    });
    this.pick(site);
    return true;
  }

  #zoomButtons() {
    const button = (sign, label, factor) => {
      const made = create("button", { "aria-label": label, title: label }, sign);
      made.addEventListener("click", () => this.#zoomOnPicked(factor));
      return made;
    };
    const buttons = [
      button("+", "Zoom in", 2),
      button("−", "Zoom out", 0.5),
      button("⌂", "Show the whole map", 0),
    ];
    return create("div", { class: "zoom" }, ...buttons);
  }

  /** About the picked site if it is in view, or else the middle. */
  #zoomOnPicked(factor) {
    const scene = this.#scene;
    const { x, y } = this.#isPickedInView()
      ? scene.pixelOf(scene.picked)
      : { x: scene.view.width / 2, y: scene.view.height / 2 };
    scene.move((view) => view.zoomBy(factor, x, y));
  }

  #isPickedInView() {
    const scene = this.#scene;
    return scene.picked >= 0 && scene.view.shows(scene.pixelOf(scene.picked));
  }

  /** Picks the next site in a direction, or to begin with the one nearest to the middle. */
  #step(direction, stride) {
    const scene = this.#scene;
    const site = this.#isPickedInView()
      ? nextFrom(scene.sites, scene.picked, direction, stride / scene.view.scale)
      : nearestTo(scene.sites, scene.view.centre);
    if (!scene.view.shows(scene.pixelOf(site), FOLLOW_MARGIN)) {
      scene.move((view) => view.centreOn(scene.sites.position(site)));
    }
    this.pick(site);
  }

  #listen() {
    const scene = this.#scene;
    const isKey = (event) => event.type === "keydown";
    listenForGestures(this.#canvas, {
      pan: (dx, dy, event) => {
        showTip(null);
        if (isKey(event)) this.#step(DIRECTIONS[event.key], event.shiftKey ? SITE_STRIDE : 0);
        else scene.move((view) => view.panBy(dx, dy));
      },
      zoom: (factor, x, y, event) => {
        showTip(null);
        if (isKey(event)) this.#zoomOnPicked(factor);
        else scene.move((view) => view.zoomBy(factor, x, y));
      },
      pick: (x, y, event) => {
        if (isKey(event)) return this.#step([0, 0], 0);
        const reach = SITE_REACH / scene.view.scale;
        const site = scene.raster.at(x, y);
        this.pick(site >= 0 ? site : nearestTo(scene.sites, scene.view.fromPixel(x, y), reach));
      },
      hover: (x, y, event) => {
        const site = scene.raster.at(x, y);
        showTip(site >= 0 && scene.describe(site), event);
      },
      leave: () => showTip(null),
      // The wheel scrolls the page if the map can shrink no more, or if the page is on its way.
      wheel: (event) => event.cancelable && (event.deltaY < 0 || scene.view.zoom > 1),
    });
  }
}
