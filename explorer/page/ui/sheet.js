// At a phone's width the panel is a sheet under the map, with three heights.

import { listenForGestures } from "../gestures.js";
import { byId } from "./dom.js";

const HEIGHTS = ["low", "half", "high"];

function setHeight(height) {
  document.body.dataset.sheet = height;
  byId("sheet-handle").setAttribute("aria-expanded", String(height !== "low"));
}

/** A tap on the handle opens or shuts the sheet. A drag, or an arrow key, moves it one step. */
export function startSheet() {
  let dragged = 0;
  const step = () => {
    const next = HEIGHTS.indexOf(document.body.dataset.sheet) - Math.sign(dragged);
    setHeight(HEIGHTS[next] ?? document.body.dataset.sheet);
    dragged = 0;
  };
  const toggle = () => setHeight(document.body.dataset.sheet === "half" ? "low" : "half");

  listenForGestures(byId("sheet-handle"), {
    pick: toggle,
    doublePick: toggle,
    pan(_, dy, event) {
      dragged += event.type === "keydown" ? -dy : dy;
      if (event.type === "keydown") step();
    },
    end: step,
  });
  setHeight("half");
}

/** Makes sure that both the sheet and the map can be seen. */
export function showBoth() {
  setHeight("half");
}
