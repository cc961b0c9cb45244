// The buttons at the map's edge: zoom, the whole table, and what lies over and under the data.

import { attachPopup, iconButton } from "../ui/controls.js";
import { byId, element } from "../ui/dom.js";

/** So that the base map shows through when it is first turned on. */
const OPACITY_OVER_ONLINE_MAP = 0.7;

export function startButtons(map, showWholeTable) {
  const options = iconButton("layers", "Base map", () => {});
  const zoomIn = iconButton("plus", "Zoom in", () => map.zoomBy(2));
  const zoomOut = iconButton("minus", "Zoom out", () => map.zoomBy(0.5));
  const whole = iconButton("fit", "Show the whole table", showWholeTable);
  byId("map-buttons").prepend(
    element("div.card.zoom", zoomIn, zoomOut),
    element("div.card", whole, options),
  );
  attachPopup(options, byId("map-options"));

  const applyOptions = () => {
    const isOnline = byId("online").checked;
    if (isOnline !== map.online.isOn) map.online.setOn(isOnline);
    map.opacity = isOnline ? byId("opacity").valueAsNumber : 1;
    map.borders.isOn = byId("borders").checked;
    byId("opacity").disabled = !isOnline;
    byId("online-credit").hidden = !isOnline;
    map.redraw();
  };
  byId("opacity").value = OPACITY_OVER_ONLINE_MAP;
  byId("map-options").addEventListener("input", applyOptions);
}
