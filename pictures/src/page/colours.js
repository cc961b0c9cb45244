// Colours as words of an image: red in the lowest byte, and opacity in the highest.

import { clamp } from "./elements.js";

/** For a site with no value. `colour.rs` has the same. */
export const MISSING_CSS = "#bebebe";

function colourWord(red, green, blue) {
  return ((255 << 24) | (blue << 16) | (green << 8) | red) >>> 0;
}

/** From `#rrggbb`. */
export function parseColour(css) {
  const digits = Number.parseInt(css.slice(1), 16);
  return colourWord(digits >> 16, (digits >> 8) & 255, digits & 255);
}

export const MISSING = parseColour(MISSING_CSS);
export const BACKGROUND = parseColour("#f4f5f6");
export const INK = parseColour("#222222");
export const WHITE = parseColour("#ffffff");

/** One colour with a share of another in it. */
export function mixed(colour, other, share) {
  const channel = (shift) =>
    Math.round(((colour >>> shift) & 255) * (1 - share) + ((other >>> shift) & 255) * share);
  return colourWord(channel(0), channel(8), channel(16));
}

/** How far a value is along a scale, from 0 to 1. */
function alongScale({ low, high }, value) {
  return clamp((value - low) / (high - low), 0, 1);
}

export function amountColours(values, scale) {
  const ramp = scale.ramp.map(parseColour);
  const colour = (value) => ramp[Math.round((ramp.length - 1) * alongScale(scale, value))];
  return Uint32Array.from(values, (value) => (Number.isNaN(value) ? MISSING : colour(value)));
}

/** `classes` are pairs of a name and a colour. */
export function classColours(codes, classes) {
  const palette = classes.map(([, css]) => parseColour(css));
  return Uint32Array.from(codes, (code) => (code === null ? MISSING : palette[code]));
}

/** From three channels, each with its `values` and the `low` and `high` of its scale. */
export function compositeColours(channels) {
  return Uint32Array.from(channels[0].values, (_, site) => {
    const levels = channels.map((channel) => 255 * alongScale(channel, channel.values[site]));
    return levels.some(Number.isNaN) ? MISSING : colourWord(...levels);
  });
}
