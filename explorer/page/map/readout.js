// The scale bar, and the place and value under the pointer. For the keyboard, the pointer is the
// crosshair at the map's centre.

import { formatDistance, formatPlace, formatValue, roundDown } from "../format.js";
import { announce, byId } from "../ui/dom.js";
import { clamp } from "./camera.js";

const LONGEST_BAR = 110;

/** A round distance, and its length in CSS pixels at the map's centre. */
export function scaleBar(camera) {
  const km = roundDown(LONGEST_BAR * camera.kmPerPixel);
  return { label: formatDistance(km), width: km / camera.kmPerPixel };
}

/** As many decimals of a degree as can be seen at a zoom. */
export function decimalsAt(zoom) {
  return clamp(Math.round(zoom * 0.3), 2, 5);
}

export function startReadout(map) {
  const { camera, canvas } = map;
  const tip = byId("tip");
  let pointer = null;
  let isByKeyboard = false;

  const showValue = () => {
    const at = isByKeyboard ? { left: camera.width / 2, top: camera.height / 2 } : pointer;
    const value = at
      ? map.tileSetAt(at.left)?.valueAt(camera.worldAt(at.left, at.top), camera.tileZoom)
      : undefined;
    byId("coordinates").textContent = at
      ? formatPlace(camera.placeAt(at.left, at.top), decimalsAt(camera.zoom))
      : "";
    byId("crosshair").hidden = !isByKeyboard;

    tip.hidden = value === undefined;
    if (tip.hidden) return;
    tip.textContent = formatValue(value);
    tip.classList.toggle("leftwards", at.left > camera.width - 180);
    Object.assign(tip.style, { left: `${at.left}px`, top: `${at.top}px` });
  };

  const setByKeyboard = (isSo) => {
    isByKeyboard = isSo;
    showValue();
  };
  canvas.addEventListener("focus", () => setByKeyboard(canvas.matches(":focus-visible")));
  canvas.addEventListener(
    "keydown",
    (event) => /^(Arrow|Enter|[-+=])/.test(event.key) && setByKeyboard(true),
  );
  canvas.addEventListener("pointerdown", () => setByKeyboard(false));
  canvas.addEventListener("blur", () => setByKeyboard(false));
  canvas.addEventListener("keyup", (event) => {
    if (!event.key.startsWith("Arrow")) return;
    announce(`${byId("coordinates").textContent} ${tip.hidden ? "" : tip.textContent}`);
  });

  map.on("point", (at) => {
    pointer = at;
    setByKeyboard(isByKeyboard && at === null);
  });
  // The value would cover what the click puts there.
  map.on("pick", () => (pointer = null));
  map.on("draw", () => {
    const { label, width } = scaleBar(camera);
    byId("scale").textContent = label;
    byId("scale").style.width = `${width}px`;
    showValue();
  });
}
