// Puts a statement on the map, with all that goes with it: its legend, its progress, and its text.
// Screens use the map through this.

import { adjust } from "./address.js";
import { titleOf } from "./choices.js";
import { startButtons } from "./map/buttons.js";
import { Callout } from "./map/callout.js";
import { toWorld } from "./map/camera.js";
import { recoloured, sharedLegend } from "./map/colouring.js";
import { Layer } from "./map/layer.js";
import { hideLegend, showLegend } from "./map/legend.js";
import { MapCanvas } from "./map/map.js";
import { startReadout } from "./map/readout.js";
import { PlaceSearch } from "./map/search.js";
import { showSwipe, startSwipe } from "./map/swipe.js";
import { TileSet } from "./map/tiles.js";
import { colourMap } from "./statements.js";
import { byId } from "./ui/dom.js";
import { clearMessage, complain, say } from "./ui/message.js";
import { showBoth } from "./ui/sheet.js";
import { showStatementNotes, showStatements } from "./ui/statement.js";
import { Work } from "./ui/work.js";

/** How many levels nearer than the whole table a place is shown. */
const VISIT_ZOOM = 3;

export class Stage {
  map = new MapCanvas(byId("map"));
  callout = new Callout(this.map);
  table = null;
  sources = null;

  /** What the legend shows: `title`, `legend`, `threshold`, `lit` and `sides`. Null for no map. */
  key = null;

  /** A screen may set this, to be told the class that is lit, or null. */
  onLight = null;

  #work = new Work();
  #loading = null;
  #wanted = null;
  #picking = new AbortController();

  constructor() {
    startReadout(this.map);
    startSwipe(this.map);
    startButtons(this.map, () => this.frame(this.table?.bounds));
    const go = (place) => {
      if (place.bounds) this.frame(place.bounds);
      else this.visit(place);
      // Enter then acts on the place.
      this.map.canvas.focus();
    };
    new PlaceSearch(go, () => this.table?.bounds);

    this.map.on("trouble", complain);
    byId("status").prepend(this.#work.element);
  }

  setTable(table) {
    this.table = table;
    this.clear();
  }

  /** Credits the tables that the map is of, and marks it if any of them is made up. */
  setSources(tables) {
    const credits = new Set(tables.map((table) => table.credit).filter(Boolean));
    this.sources = {
      names: tables.map((table) => table.name).join(", "),
      credit: [...credits].join(" "),
      isSynthetic: tables.some((table) => table.synthetic),
    };
    byId("credit").textContent = this.sources.credit;
    byId("synthetic").hidden = !this.sources.isSynthetic;
  }

  /**
   * Draws a map, and then gives its layer; or null if it failed, or another was asked for since.
   * The map before stays until this one is whole. `wanted` has
   *
   * - `statement`, or for a swipe `statements` and the names of their `sides`;
   * - `doing`, which names the work, and perhaps a `title` for the legend;
   * - perhaps the name of a `band`, a `threshold`, `classes` whose colours to use, `isReversed` for
   *   a scale whose low end should stand out, and a `version` of the data;
   * - with a threshold, the statement for the sites that it leaves `bright`, which Save then writes.
   */
  async show(wanted) {
    const statements = wanted.statements ?? [wanted.statement];
    const id = JSON.stringify([statements, wanted.band, wanted.version]);
    this.#wanted = wanted;
    if (this.#loading?.id !== id) this.#startLoading(id, statements, wanted);
    showStatements(wanted.bright ? [wanted.bright] : statements);

    const loading = this.#loading;
    const tileSets = await loading.tileSets;
    if (this.#wanted !== wanted) return null;
    if (tileSets === null) {
      this.#empty();
      return null;
    }
    this.#present(tileSets, wanted);
    return tileSets.at(-1).layer;
  }

  clear() {
    this.#work.stop();
    this.#wanted = null;
    this.#empty();
    showStatements([]);
  }

  /** Where there is nothing to map, the panel takes the map's room. */
  setMapInSight(isInSight) {
    document.body.classList.toggle("mapless", !isInSight);
    this.map.measure();
  }

  /** The table coloured as on the Map screen, for a screen that has no map of its own yet. */
  showTable(view) {
    return this.show({ statement: colourMap(this.table, view), doing: "Drawing the map" });
  }

  /** Lights the class of that name, or with null all of them. */
  light(name) {
    if (this.key?.legend.kind === "classes") this.#restyle({ ...this.key, lit: name });
    this.map.redraw();
  }

  /**
   * The site at a pick. It is null if there is none, which is said, or if a later pick has replaced
   * it. One that `isAdded` replaces none.
   */
  async siteAt(pick, { isAdded = false } = {}) {
    if (!isAdded) {
      this.#picking.abort();
      this.#picking = new AbortController();
    }
    const rounded = ({ lon, lat }) => ({
      lon: Number(lon.toFixed(6)),
      lat: Number(lat.toFixed(6)),
    });

    // A click may come before the first map. If that fails, a statement finds the nearest site.
    const { signal } = this.#picking;
    if (this.map.tileSets.length === 0) await this.#loading?.tileSets;
    if (signal.aborted) return null;
    const layer = this.map.tileSetAt(pick.left)?.layer;
    if (!layer) return rounded(pick);
    try {
      const site = await layer.siteAt(pick, this.map.camera.tileZoom, { signal });
      if (site === null) say("The table has nothing there. Choose a coloured place.");
      return site && { ...rounded(site), values: site.values, layer };
    } catch (error) {
      complain(error);
      return null;
    }
  }

  /** Shows the values of the site at a pick. With `isOfTable`, it offers to go on from there. */
  async describe(pick, year, isOfTable = true) {
    this.callout.close();
    const site = await this.siteAt(pick);
    // Another map may have come meanwhile.
    if (!this.map.tileSets.some(({ layer }) => layer === site?.layer)) return;
    const values = site.layer.bands.flatMap((band, index) =>
      band.legend.kind === "composite" ? [] : [[this.#titleOf(band), site.values[index]]],
    );
    this.callout.open(site, values, isOfTable ? this.table : null, year);
  }

  /** Flies to a place, near enough to see its neighbours, and rings it. */
  visit({ lon, lat }, { isRinged = true } = {}) {
    showBoth();
    const { camera } = this.map;
    const whole = this.table?.bounds ? camera.framing(this.table.bounds).zoom : 6;
    this.map.flyTo({ ...toWorld(lon, lat), zoom: Math.max(camera.zoom, whole + VISIT_ZOOM) });
    this.map.setMarks("visited", isRinged ? [{ kind: "ring", lon, lat }] : []);
  }

  frame(bounds) {
    if (bounds) this.map.flyTo(this.map.camera.framing(bounds));
  }

  #startLoading(id, statements, { band, doing }) {
    this.map.markStale();
    this.callout.close();
    this.map.setMarks("visited", []);
    clearMessage();

    const load = async (options) => {
      const later = await Layer.open(statements.at(-1), options);
      const layers = [later];
      if (statements.length === 2) layers.unshift(await Layer.open(statements[0], options, later));
      const tileSets = layers.map((layer) => new TileSet(layer, layer.bandNamed(band)));
      await Promise.all(tileSets.map((tileSet) => tileSet.load(this.map.camera, options)));
      return tileSets;
    };
    this.#loading = { id, tileSets: this.#work.run(doing, load, () => adjust({})) };
  }

  #present(tileSets, { title, threshold = null, classes, isReversed, sides = null }) {
    const isNew = tileSets !== this.map.tileSets;
    const { layer, band } = tileSets.at(-1);
    const legends = tileSets.map((tileSet) => tileSet.layer.bands[tileSet.band].legend);
    let legend = sharedLegend(legends.at(-1), legends[0]);
    if (classes) legend = recoloured(legend, { kind: "classes", classes });
    if (isReversed) legend = { ...legend, colours: legend.colours.toReversed() };
    for (const [index, tileSet] of tileSets.entries()) {
      tileSet.legend = recoloured(legends[index], legend);
    }

    const lit = isNew ? null : this.key.lit;
    title ??= this.#titleOf(layer.bands[band]);
    this.#restyle({ title, legend, threshold, lit, sides }, tileSets);
    if (!isNew) return this.map.redraw();

    this.callout.close();
    showSwipe(sides);
    showStatementNotes(layer.notes);
    this.map.setTileSets(tileSets);
  }

  #restyle(key, tileSets = this.map.tileSets) {
    this.key = key;
    for (const tileSet of tileSets) tileSet.setStyle(key);
    showLegend(byId("legend"), key, (name) => this.light(name));
    this.onLight?.(key.lit);
  }

  #titleOf(band) {
    const isOwn = this.table.columns.some((column) => column.name === band.name);
    return isOwn ? titleOf(this.table, band.name) : band.title;
  }

  #empty() {
    this.#loading = null;
    this.key = null;
    this.callout.close();
    hideLegend(byId("legend"));
    showSwipe(null);
    showStatementNotes([]);
    this.map.setTileSets([]);
  }
}
