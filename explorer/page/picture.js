// The map as a PNG that stands by itself: with its legend, scale bar and credits.

import { cssColour } from "./format.js";
import { CHANNEL_COLOURS, scaleLabels, shareUnder, VEIL } from "./map/legend.js";
import { ONLINE_CREDIT } from "./map/online.js";
import { scaleBar } from "./map/readout.js";

const MARGIN = 16;
const LINE = 20;
const RAMP_WIDTH = 260;
const MOST_CLASSES = 60;
const BORDERS_CREDIT = "Towns: GeoNames. Borders: Natural Earth and the US Census Bureau.";

/** Writes lines down a canvas, in CSS pixels. */
class Caption {
  constructor(context, { width, height }, theme) {
    Object.assign(this, { context, width, theme, top: height + MARGIN });
    context.textBaseline = "top";
  }

  setFont(font, colour = this.theme.ink) {
    Object.assign(this.context, {
      font: `${font} ${this.theme.font}`,
      fillStyle: colour,
      textAlign: "left",
    });
  }

  /** Sets items side by side, on as many lines as they need. Each has `text` and perhaps `colour`. */
  flow(items, gap) {
    const { context } = this;
    const ink = context.fillStyle;
    let left = MARGIN;
    for (const { text, colour } of items) {
      const indent = colour ? 17 : 0;
      const width = Math.min(indent + context.measureText(text).width, this.width - 2 * MARGIN);
      if (left + width > this.width - MARGIN) {
        left = MARGIN;
        this.top += LINE;
      }
      if (colour) {
        context.fillStyle = cssColour(colour);
        context.fillRect(left, this.top, 12, 12);
      }
      context.fillStyle = ink;
      context.fillText(text, left + indent, this.top, width - indent);
      left += width + gap;
    }
    this.top += LINE;
  }

  paragraph(words) {
    this.flow(
      words.split(/\s+/).map((text) => ({ text })),
      this.context.measureText(" ").width,
    );
  }

  ramp(legend, threshold) {
    const { context } = this;
    const step = RAMP_WIDTH / legend.colours.length;
    for (const [index, colour] of legend.colours.entries()) {
      context.fillStyle = cssColour(colour);
      context.fillRect(MARGIN + index * step, this.top, step + 1, 12);
    }
    context.fillStyle = VEIL;
    context.fillRect(MARGIN, this.top, RAMP_WIDTH * shareUnder(legend, threshold), 12);

    context.fillStyle = this.theme.ink;
    for (const [index, label] of scaleLabels(legend).entries()) {
      context.textAlign = ["left", "center", "right"][index];
      context.fillText(label, MARGIN + (index * RAMP_WIDTH) / 2, this.top + 17);
    }
    this.top += 2 * LINE;
  }
}

function keyItems(legend) {
  if (legend.kind === "composite") {
    return legend.channels.map((text, index) => ({ text, colour: CHANNEL_COLOURS[index] }));
  }
  const items = legend.classes
    .slice(0, MOST_CLASSES)
    .map(({ name, colour }) => ({ text: String(name), colour }));
  const others = legend.classes.length - items.length;
  return others > 0 ? [...items, { text: `and ${others} more` }] : items;
}

function writeCaption(caption, { key, sources, map }) {
  const sides = key.sides && `${key.sides[0]} on the left, ${key.sides[1]} on the right`;
  const threshold = key.threshold !== null && `faded under ${key.threshold}`;
  caption.setFont("600 14px");
  caption.paragraph([sources.names, key.title, sides, threshold].filter(Boolean).join(" · "));
  caption.top += 4;

  caption.setFont("12px");
  if (key.legend.kind === "amounts") caption.ramp(key.legend, key.threshold);
  else caption.flow(keyItems(key.legend), 16);

  if (sources.isSynthetic) {
    caption.setFont("600 12px");
    caption.paragraph(
      "Synthetic data: these values are made up, and say nothing of the real Earth.",
    );
  }
  caption.setFont("11px", caption.theme.muted);
  const credits = [
    sources.credit,
    map.borders.isOn && BORDERS_CREDIT,
    map.online.isOn && ONLINE_CREDIT,
  ];
  caption.paragraph(credits.filter(Boolean).join(" "));
}

function drawScaleBar(context, { camera, theme }) {
  const { label, width } = scaleBar(camera);
  const left = camera.width - MARGIN - width;
  const bottom = camera.height - MARGIN;
  context.fillStyle = theme.surface;
  context.fillRect(left - 6, bottom - 21, width + 12, 27);
  Object.assign(context, { fillStyle: theme.ink, font: `11px ${theme.font}`, textAlign: "center" });
  context.fillRect(left, bottom - 2, width, 2);
  context.fillText(label, left + width / 2, bottom - 7);
}

export function pictureOf(stage) {
  const { map } = stage;
  const { camera, theme } = map;
  const ratio = devicePixelRatio;

  // The caption is written twice: first only to learn its height.
  const trial = new Caption(new OffscreenCanvas(1, 1).getContext("2d"), camera, theme);
  writeCaption(trial, stage);
  const canvas = new OffscreenCanvas(map.canvas.width, Math.ceil((trial.top + MARGIN / 2) * ratio));
  const context = canvas.getContext("2d");

  context.fillStyle = theme.surface;
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(map.canvas, 0, 0);
  context.scale(ratio, ratio);
  if (stage.key.sides) context.fillRect(map.split * camera.width - 1, 0, 2, camera.height);
  drawScaleBar(context, map);
  writeCaption(new Caption(context, camera, theme), stage);
  return canvas.convertToBlob({ type: "image/png" });
}
