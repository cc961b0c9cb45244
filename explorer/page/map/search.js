// The box that finds a place by its name or coordinates.

import { call, isAbort } from "../api.js";
import { byId, element, setChildren } from "../ui/dom.js";
import { icon } from "../ui/icons.js";

const TYPING_PAUSE_MS = 120;

export class PlaceSearch {
  #input = byId("search");
  #list = byId("search-results");
  #places = [];
  #active = 0;
  #timer = null;
  #controller = null;
  #searched = null;

  /** `go(place)` is called with the one that is chosen. Places within `bounds()` come first. */
  constructor(go, bounds) {
    Object.assign(this, { go, bounds });
    this.#input.before(icon("search"));
    this.#input.addEventListener("input", () => {
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#search(), TYPING_PAUSE_MS);
    });
    this.#input.addEventListener("keydown", (event) => this.#onKey(event));
    this.#input.addEventListener("blur", () => this.#close());
    // The box must keep the focus, or the list would close before the click.
    this.#list.addEventListener("mousedown", (event) => event.preventDefault());
  }

  async #search() {
    this.#stop();
    const text = this.#input.value.trim();
    if (text === "") return this.#close();

    this.#controller = new AbortController();
    let nothing = "No place of that name. Try a town, a county, a state or coordinates.";
    try {
      const wanted = { text, bounds: this.bounds() };
      this.#places = (await call("places", wanted, { signal: this.#controller.signal })).places;
    } catch (error) {
      if (isAbort(error)) return;
      this.#places = [];
      nothing = error.message;
    }
    this.#searched = text;
    this.#open(nothing);
  }

  #open(nothing) {
    const item = (place, index) =>
      element(
        "div",
        { id: `place-${index}`, role: "option", onclick: () => this.#choose(place) },
        place.name,
      );
    const none = element("div.hint", { role: "option", "aria-disabled": "true" }, nothing);
    setChildren(this.#list, this.#places.length > 0 ? this.#places.map(item) : none);
    this.#list.hidden = false;
    this.#input.setAttribute("aria-expanded", "true");
    this.#activate(0);
  }

  #activate(index) {
    const count = this.#places.length;
    if (count === 0) return;
    this.#active = (index + count) % count;
    for (const [position, item] of [...this.#list.children].entries()) {
      item.setAttribute("aria-selected", String(position === this.#active));
    }
    this.#input.setAttribute("aria-activedescendant", `place-${this.#active}`);
  }

  async #onKey(event) {
    if (event.key === "Escape") this.#close();
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      event.preventDefault();
      this.#activate(this.#active + (event.key === "ArrowDown" ? 1 : -1));
    }
    if (event.key === "Enter") {
      // Someone who types fast is ahead of the list.
      const text = this.#input.value.trim();
      if (this.#searched !== text) await this.#search();
      const place = this.#places[this.#active];
      if (this.#searched === text && place) this.#choose(place);
    }
  }

  #choose(place) {
    this.#input.value = place.name;
    this.#close();
    this.go(place);
  }

  #stop() {
    clearTimeout(this.#timer);
    this.#controller?.abort();
  }

  #close() {
    this.#stop();
    this.#places = [];
    this.#searched = null;
    this.#list.hidden = true;
    this.#input.setAttribute("aria-expanded", "false");
    this.#input.removeAttribute("aria-activedescendant");
  }
}
