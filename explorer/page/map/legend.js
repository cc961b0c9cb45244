// The key to the map's colours. Choosing a class in it lights that class.

import { cssColour, formatScale } from "../format.js";
import { swatch } from "../ui/controls.js";
import { element, setChildren, setChildrenKeepingFocus } from "../ui/dom.js";
import { clamp } from "./camera.js";

export const CHANNEL_COLOURS = [
  [228, 62, 52],
  [52, 170, 80],
  [56, 104, 236],
];

/** What lies over the part of a scale that is under the threshold. */
export const VEIL = "rgb(150 150 150 / 80%)";

/** The ends say so if there are values beyond them. */
export function scaleLabels({ low, high, min, max }) {
  const [first, middle, last] = formatScale(low, high);
  return [min < low ? `≤ ${first}` : first, middle, max > high ? `≥ ${last}` : last];
}

/** How much of the scale is under a threshold. */
export function shareUnder({ low, high }, threshold) {
  return threshold === null ? 0 : clamp((threshold - low) / (high - low), 0, 1);
}

function amountKey(legend, threshold) {
  const stops = legend.colours.filter((_, index) => index % 15 === 0).map(cssColour);
  const veil = element("span");
  veil.style.background = VEIL;
  veil.style.width = `${100 * shareUnder(legend, threshold)}%`;
  const ramp = element("div.ramp", veil);
  ramp.style.background = `linear-gradient(to right, ${stops.join()})`;
  return [
    ramp,
    element(
      "div.ticks",
      scaleLabels(legend).map((label) => element("span", label)),
    ),
  ];
}

function classKey({ classes }, lit, light) {
  const item = ({ name, colour }) => {
    const isLit = name === lit;
    const attributes = {
      type: "button",
      "aria-pressed": String(isLit),
      onclick: () => light(isLit ? null : name),
    };
    return element("button.class", attributes, swatch(colour), element("span", String(name)));
  };
  return element("div.classes", classes.map(item));
}

function compositeKey({ channels }) {
  const item = (name, index) => element("span.class", swatch(CHANNEL_COLOURS[index]), name);
  return element("div.classes", channels.map(item));
}

/** `light(name)` is called with the class that is chosen, or with null. */
export function showLegend(container, { title, legend, threshold, lit }, light) {
  const keys = {
    amounts: () => amountKey(legend, threshold),
    classes: () => classKey(legend, lit, light),
    composite: () => compositeKey(legend),
  };
  const scrolled = container.querySelector(".classes")?.scrollTop ?? 0;
  setChildrenKeepingFocus(container, element("h2", title), keys[legend.kind]());
  if (scrolled > 0) container.querySelector(".classes")?.scrollTo(0, scrolled);
  container.hidden = false;
}

export function hideLegend(container) {
  setChildren(container);
  container.hidden = true;
}
