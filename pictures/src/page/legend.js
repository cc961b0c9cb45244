// What goes under a map to say what its colours mean.

import { axisLabels, create } from "./elements.js";

export function colourBar({ low, high, ramp }, title) {
  const bar = create("div", { class: "bar" });
  bar.style.background = `linear-gradient(to right, ${ramp.join(",")})`;

  // Long numbers need more room.
  const labels = (steps) => axisLabels(low, high, steps, "left");
  const areLong = labels(7).some((label) => label.textContent.length > 6);
  const ticks = create("div", { class: "across" }, ...labels(areLong ? 3 : 7));
  return create("div", { class: "colour-bar" }, bar, ticks, title);
}

/** One entry of a legend, in an element such as a button. */
export function legendEntry(tag, [name, colour]) {
  const swatch = create("i");
  swatch.style.background = colour;
  return create(tag, { class: "entry" }, swatch, create("span", {}, name));
}
