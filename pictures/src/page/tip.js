// The two boxes of values: one follows the mouse, and one is kept where the reader has picked.

import { clamp } from "./elements.js";

const TIP_GAP = 18;
const TIP_MARGIN = 4;

const passingTip = document.getElementById("tip");
const keptTip = document.getElementById("kept");

/** What has the kept tip: `{ locate, release }`. */
let keeper = null;

/** Shows a text by the mouse. With none, or with the one that is kept, it shows nothing. */
export function showTip(text, event) {
  passingTip.hidden = !text || (keeper !== null && text === keptTip.textContent);
  if (passingTip.hidden) return;
  passingTip.textContent = text;
  placeTip(passingTip, { x: event.clientX, y: event.clientY });
}

/**
 * Keeps a text on screen until another is kept, or it is dropped. `locate()` says where in the
 * window it belongs, or null if that is out of view. `release()` is called when it goes.
 */
export function keepTip(text, locate, release) {
  dropKeptTip();
  keeper = { locate, release };
  keptTip.textContent = text;
  passingTip.hidden = true;
  moveKeptTip();
}

export function dropKeptTip() {
  keeper?.release();
  keeper = null;
  keptTip.textContent = "";
}

export function moveKeptTip() {
  const at = keeper?.locate();
  keptTip.hidden = !at;
  if (at) placeTip(keptTip, at);
}

/** Above a point, where a finger does not hide it, unless there is no room there. */
function placeTip(tip, { x, y }) {
  const { offsetWidth: width, offsetHeight: height } = tip;
  const lastLeft = document.documentElement.clientWidth - width - TIP_MARGIN;
  const top = y - TIP_GAP - height >= TIP_MARGIN ? y - TIP_GAP - height : y + TIP_GAP;
  const left = clamp(x + TIP_GAP, TIP_MARGIN, lastLeft);
  tip.style.translate = `${Math.round(left + scrollX)}px ${Math.round(top + scrollY)}px`;
}

addEventListener("resize", moveKeptTip);
addEventListener("keydown", (event) => event.key === "Escape" && dropKeptTip());
