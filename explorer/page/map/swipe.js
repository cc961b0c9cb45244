// The handle that divides the map between two years.

import { listenForGestures } from "../gestures.js";
import { byId } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { clamp } from "./camera.js";

export function startSwipe(map) {
  const handle = byId("swipe-handle");
  handle.append(icon("swipe"));
  listenForGestures(handle, {
    pan(dx, _, event) {
      // The handle moves with the pointer, so the pointer is placed on the map, and not on it.
      const left =
        event.type === "keydown"
          ? map.split * map.camera.width - dx / 2
          : event.clientX - map.canvas.getBoundingClientRect().left;
      map.split = clamp(left / map.camera.width, 0.03, 0.97);
      byId("swipe").style.left = `${100 * map.split}%`;
      handle.setAttribute("aria-valuenow", Math.round(100 * map.split));
      map.redraw();
    },
  });
}

/** `sides` are the names of the left and the right, or null for a map that is not divided. */
export function showSwipe(sides) {
  byId("swipe").hidden = sides === null;
  byId("swipe-left").textContent = sides?.[0] ?? "";
  byId("swipe-right").textContent = sides?.[1] ?? "";
}
