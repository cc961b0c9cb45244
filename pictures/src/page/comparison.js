// The predicted map beside the measured one, with a handle between them, and their scatter plot.

import { listenForGestures } from "../gestures.js";
import { amountColours } from "./colours.js";
import { asNumbers, valueLine } from "./columns.js";
import { clamp, counted, create } from "./elements.js";
import { colourBar } from "./legend.js";
import { SiteMap } from "./map.js";
import { Scatter } from "./scatter.js";
import { Scene } from "./scene.js";

const SIDES = ["measured", "predicted"];
const KEY_STEP_PERCENT = 5;
const BRUSH_HINT = "Drag over the points, or use the arrow keys there, to light their cells.";

export function showComparison(figure, data) {
  const scene = new Scene(data);
  const map = new SiteMap(scene, "Predicted on the left, and measured on the right");
  map.element.append(swipeHandle(map));

  const status = create("output", {}, BRUSH_HINT);
  const scatter = new Scatter(data.isHeldOut, data.pointColours, (picked) => {
    const count = picked?.reduce((sum, isPicked) => sum + isPicked, 0);
    status.textContent = picked
      ? `${counted(count, "row")} picked. Click the plot, or press Escape, to clear.`
      : BRUSH_HINT;
    scene.light(picked && sitesOfRows(picked, data));
  });

  const sides = ["◀ Predicted", "Measured ▶"].map((text) => create("span", {}, text));
  const legend = create("div");
  const panels = figure.querySelector(".panels");
  panels.classList.add("compared");
  panels.append(
    create("div", {}, create("h2", { class: "sides" }, ...sides), map.element, legend),
    create("div", {}, scatter.element, status),
  );

  const buttons = figure.querySelectorAll("nav button");
  const choose = (chosen) => {
    const setting = data.settings[chosen];
    // The first setting's values are among the columns.
    const [measured, predicted] = SIDES.map((side) =>
      chosen === 0 ? scene.columns.numbers(side) : asNumbers(setting[side]),
    );
    const colours = (values) => amountColours(values.subarray(0, data.siteCount), setting.scale);
    map.setColours(colours(predicted), colours(measured));
    legend.replaceChildren(colourBar(setting.scale, setting.title));
    scatter.show(setting, measured, predicted);

    const line = (side, site) =>
      valueLine(`${side}, ${setting.name.toLowerCase()}`, setting[side][site]);
    scene.moreLines = (site) => (chosen === 0 ? [] : SIDES.map((side) => line(side, site)));
    if (scene.picked >= 0) map.pick(scene.picked);

    for (const [index, button] of buttons.entries()) {
      button.setAttribute("aria-pressed", index === chosen);
    }
    for (const [index, row] of figure.querySelectorAll("tbody tr").entries()) {
      row.classList.toggle("current", index === chosen);
    }
  };
  for (const [index, button] of buttons.entries()) {
    button.addEventListener("click", () => choose(index));
  }
  choose(0);
}

/** The sites where some rows are. A row that the map does not show has another stand in for it. */
function sitesOfRows(isPicked, { siteCount, standIns }) {
  const lit = isPicked.slice(0, siteCount);
  for (const [index, site] of standIns.entries()) {
    if (site >= 0 && isPicked[siteCount + index]) lit[site] = 1;
  }
  return lit;
}

function swipeHandle(map) {
  const handle = create("div", {
    class: "handle",
    tabindex: 0,
    role: "slider",
    "aria-label": "The border between predicted and measured",
  });
  let percent;
  const place = (wanted) => {
    percent = clamp(wanted, 0, 100);
    handle.style.left = `${percent}%`;
    handle.setAttribute("aria-valuenow", Math.round(percent));
    map.setSplit(percent / 100);
  };
  place(50);

  listenForGestures(handle, {
    pan(dx, _, event) {
      const box = map.element.getBoundingClientRect();
      if (event.type === "keydown") place(percent - KEY_STEP_PERCENT * Math.sign(dx));
      else place((100 * (event.clientX - box.left)) / box.width);
    },
    wheel: () => false,
  });
  return handle;
}
