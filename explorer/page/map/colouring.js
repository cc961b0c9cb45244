// From a tile's words to its pixels, by table look-up.
//
// A word is an amount or a class's index, as a float; or for a composite, the pixel itself. NaN is
// no site, and minus infinity a site with no value. A pixel is R, G, B and A from its low byte up.

const NO_VALUE = pixel([150, 150, 150], 140);

function pixel([red, green, blue], alpha = 255) {
  return ((alpha << 24) | (blue << 16) | (green << 8) | red) >>> 0;
}

/** What is under a threshold stays dark enough for the scale's yellow to stand out on a light map. */
const FADED_ALPHA = { underThreshold: 165, unlitClass: 70 };

/** Nearly grey, which suits a light or a dark ground. */
function faded([red, green, blue], alpha) {
  const mix = (channel) => Math.round(0.2 * channel + 0.8 * 110);
  return pixel([mix(red), mix(green), mix(blue)], alpha);
}

export function floatsOf(words) {
  return new Float32Array(words.buffer, words.byteOffset, words.length);
}

function amountPainter({ low, high, colours }, threshold) {
  const bright = Uint32Array.from(colours, (colour) => pixel(colour));
  const dim = Uint32Array.from(colours, (colour) => faded(colour, FADED_ALPHA.underThreshold));
  const last = colours.length - 1;
  const stepsPerUnit = high > low ? last / (high - low) : 0;
  const least = threshold === null ? -Infinity : Math.fround(threshold);

  return (words, pixels) => {
    const values = floatsOf(words);
    for (let index = 0; index < values.length; index++) {
      const value = values[index];
      if (value > -Infinity) {
        const position = (value - low) * stepsPerUnit + 0.5;
        const step = position < 0 ? 0 : position > last ? last : position | 0;
        pixels[index] = value >= least ? bright[step] : dim[step];
      } else {
        pixels[index] = value === -Infinity ? NO_VALUE : 0;
      }
    }
  };
}

function classPainter({ classes }, lit) {
  const isBright = (name) => lit === null || name === lit;
  const table = Uint32Array.from(classes, ({ name, colour }) =>
    isBright(name) ? pixel(colour) : faded(colour, FADED_ALPHA.unlitClass),
  );

  return (words, pixels) => {
    const values = floatsOf(words);
    for (let index = 0; index < values.length; index++) {
      const value = values[index];
      if (value >= 0) pixels[index] = table[value | 0];
      else pixels[index] = value === -Infinity ? NO_VALUE : 0;
    }
  };
}

/** A function that fills `pixels` from `words`. `lit` is the name of a class, or null. */
export function painter(legend, { threshold = null, lit = null }) {
  if (legend.kind === "amounts") return amountPainter(legend, threshold);
  if (legend.kind === "classes") return classPainter(legend, lit);
  return (words, pixels) => pixels.set(words);
}

/** One legend that covers two, so that both sides of a swipe mean the same by a colour. */
export function sharedLegend(first, second) {
  if (first.kind !== second.kind || first.kind === "composite") return first;
  if (first.kind === "amounts") {
    const lesser = (name) => Math.min(first[name], second[name]);
    const greater = (name) => Math.max(first[name], second[name]);
    return {
      ...first,
      low: lesser("low"),
      min: lesser("min"),
      high: greater("high"),
      max: greater("max"),
    };
  }
  const names = new Set(first.classes.map((each) => each.name));
  return {
    ...first,
    classes: [...first.classes, ...second.classes.filter((each) => !names.has(each.name))],
  };
}

/** A legend with its own order of classes, but the colours of `model`. */
export function recoloured(legend, model) {
  if (legend.kind !== model.kind) return legend;
  if (legend.kind !== "classes") return model;
  const colours = new Map(model.classes.map(({ name, colour }) => [name, colour]));
  const classes = legend.classes.map(({ name, colour }) => ({
    name,
    colour: colours.get(name) ?? colour,
  }));
  return { ...legend, classes };
}
