// What a screen puts on the map: pins, numbers, labelled points and polygons.
//
// A mark has a `kind`, and either `lon` and `lat` or `rings` of such places. Their colours are the
// same in both themes, as they lie on the data.

import { toWorld } from "./camera.js";

const DARK = "#14201d";
const LIKE = "#e2402f";
const SUGGESTED = "#ffd84a";

/** The marks of a ranked list, with their colours. */
const NUMBERED = { rank: "white", suggestion: SUGGESTED };

/** How far apart, in pixels, two numbers can both be read. */
const NUMBER_ROOM = 17;

function disc(context, { left, top }, radius, fill, outline) {
  context.beginPath();
  context.arc(left, top, radius, 0, 2 * Math.PI);
  Object.assign(context, { fillStyle: fill, strokeStyle: outline, lineWidth: 1.5 });
  context.fill();
  context.stroke();
}

/** A dark line under a bright one shows on any ground. */
function strokeTwice(context, colour) {
  Object.assign(context, { strokeStyle: DARK, lineWidth: 4 });
  context.stroke();
  Object.assign(context, { strokeStyle: colour, lineWidth: 2 });
  context.stroke();
}

/** Its tip is at the site, which it leaves in sight. */
function pin(context, { left, top }, colour, isPlus) {
  const middle = top - 19;
  context.beginPath();
  context.arc(left, middle, 10, 0.8 * Math.PI, 0.2 * Math.PI);
  context.lineTo(left, top);
  context.closePath();
  Object.assign(context, { fillStyle: colour, strokeStyle: "white", lineWidth: 2 });
  context.fill();
  context.stroke();

  context.fillStyle = "white";
  context.fillRect(left - 5, middle - 1, 10, 2);
  if (isPlus) context.fillRect(left - 1, middle - 5, 2, 10);
}

function numbered(context, at, { kind, text, isCrowded }) {
  disc(context, at, isCrowded ? 3 : 9, NUMBERED[kind], DARK);
  if (isCrowded) return;
  context.fillStyle = DARK;
  context.fillText(text, at.left, at.top + 0.5);
}

const POINTS = {
  rank: numbered,
  suggestion: numbered,
  label(context, at, { colour }) {
    disc(context, at, 7, "white", DARK);
    disc(context, at, 4, colour, colour);
  },
  corner: (context, at) => disc(context, at, 4, "white", DARK),
  ring(context, { left, top }) {
    context.beginPath();
    context.arc(left, top, 13, 0, 2 * Math.PI);
    strokeTwice(context, "white");
  },
  unlike: (context, at) => pin(context, at, DARK, false),
  like: (context, at) => pin(context, at, LIKE, true),
};

function tracePolygon(context, camera, { rings, isOpen }) {
  // All its corners go to the same copy of the world, should it cross 180°.
  const first = toWorld(rings[0][0].lon, 0).x;
  const nearX = first + Math.round(camera.x - first);

  context.beginPath();
  for (const ring of rings) {
    for (const [index, place] of ring.entries()) {
      const { left, top } = camera.screenOf(place, nearX);
      if (index === 0) context.moveTo(left, top);
      else context.lineTo(left, top);
    }
    if (!isOpen) context.closePath();
  }
}

function drawPolygon(context, camera, mark) {
  const { globalAlpha } = context;
  tracePolygon(context, camera, mark);
  Object.assign(context, { fillStyle: mark.colour, globalAlpha: 0.45 * globalAlpha });
  context.fill("evenodd");
  context.globalAlpha = globalAlpha;
  strokeTwice(context, mark.isOpen ? "white" : mark.colour);
}

/** Whether a pick is on the mark of a place. A finger is given more room than a mouse. */
export function isOn(camera, place, pick) {
  const { left, top } = camera.screenOf(place);
  return (
    Math.hypot(left - pick.left, top - pick.top) <= (pick.event.pointerType === "touch" ? 20 : 9)
  );
}

/** The topmost of some marks at a pick. A point comes before a polygon that it lies in. */
export function markAt({ context, camera }, marks, pick) {
  const holdsPick = (mark) => {
    tracePolygon(context, camera, mark);
    return context.isPointInPath(pick.left, pick.top, "evenodd");
  };
  return (
    marks.findLast((mark) => isOn(camera, mark, pick) && !mark.rings) ??
    marks.findLast((mark) => (mark.rings && holdsPick(mark)) || isOn(camera, mark, pick))
  );
}

/** Polygons and dots are at the bottom, and then points in the order of `POINTS`. */
function heightOf(mark) {
  return mark.rings || mark.isCrowded ? -1 : Object.keys(POINTS).indexOf(mark.kind);
}

/** A number that would lie under a later one is only a dot, so that a pile hides less of the map. */
function withCrowding(camera, marks) {
  const taken = [];
  const judge = (mark) => {
    if (!Object.hasOwn(NUMBERED, mark.kind)) return mark;
    const { left, top } = camera.screenOf(mark);
    const isNear = (other) => Math.hypot(other.left - left, other.top - top) < NUMBER_ROOM;
    const isCrowded = taken.some(isNear);
    if (!isCrowded) taken.push({ left, top });
    return { ...mark, isCrowded };
  };
  return marks.toReversed().map(judge).reverse();
}

export function drawMarks(context, camera, marks, theme) {
  context.save();
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, {
    font: `700 10.5px ${theme.font}`,
    textAlign: "center",
    textBaseline: "middle",
    lineJoin: "round",
  });
  for (const mark of withCrowding(camera, marks).sort((a, b) => heightOf(a) - heightOf(b))) {
    context.globalAlpha = mark.isFaint ? 0.5 : 1;
    if (mark.rings) drawPolygon(context, camera, mark);
    else POINTS[mark.kind](context, camera.screenOf(mark), mark);
  }
  context.restore();
}
