// A map for each column of values, each with its legend. They zoom and pan together.

import { amountColours, classColours, compositeColours, MISSING_CSS } from "./colours.js";
import { counted, create } from "./elements.js";
import { colourBar, legendEntry } from "./legend.js";
import { SiteMap } from "./map.js";
import { Scene } from "./scene.js";

/** Returns the first map. */
export function showThematicMaps(figure, data) {
  const scene = new Scene(data);
  const isAlone = data.layers.length === 1;
  const status = create("output");
  const chooseClass = classChooser(scene, status);

  const panels = figure.querySelector(".panels");
  for (const layer of data.layers) {
    const map = new SiteMap(scene, layer.title);
    let legend;
    if (layer.scale) {
      map.setColours(amountColours(scene.columns.numbers(layer.column), layer.scale));
      legend = colourBar(layer.scale, isAlone ? layer.title : "");
    } else if (layer.channels) {
      const withValues = (channel) => ({
        ...channel,
        values: scene.columns.numbers(channel.column),
      });
      map.setColours(compositeColours(layer.channels.map(withValues)));
      const entries = layer.legend.map((entry) => legendEntry("span", entry));
      legend = create("div", { class: "legend" }, ...entries);
    } else {
      map.setColours(classColours(layer.codes, layer.classes));
      legend = classLegend(layer, chooseClass);
    }

    const heading = isAlone ? [] : [create("h2", {}, layer.title)];
    panels.append(create("div", {}, ...heading, map.element, legend));
  }
  panels.classList.toggle("paired", !isAlone);
  panels.after(status);
  return scene.maps[0];
}

/** A button for each class, and one for the sites that have none. */
function classLegend(layer, choose) {
  const entries = [...layer.classes.entries()];
  if (layer.codes.includes(null)) entries.push([null, ["no value", MISSING_CSS]]);

  const buttons = entries.map(([code, entry]) => {
    const button = legendEntry("button", entry);
    button.setAttribute("aria-pressed", false);
    button.addEventListener("click", () => choose(button, layer, code));
    return button;
  });
  const label = `${layer.title}: choose a class to light it`;
  return create("div", { class: "legend", role: "group", "aria-label": label }, ...buttons);
}

/** What a legend's button does: it lights its class in every map, until it is pressed again. */
function classChooser(scene, status) {
  let pressed = null;
  const release = () => {
    pressed?.setAttribute("aria-pressed", false);
    pressed = null;
    status.textContent = "";
    scene.light(null);
  };
  addEventListener("keydown", (event) => event.key === "Escape" && release());

  return (button, layer, code) => {
    const wasPressed = button === pressed;
    release();
    if (wasPressed) return;

    pressed = button;
    button.setAttribute("aria-pressed", true);
    const lit = Uint8Array.from(layer.codes, (other) => other === code);
    const count = lit.reduce((sum, isLit) => sum + isLit, 0);
    status.textContent = `${counted(count, "site")} lit. Choose the class again to light them all.`;
    scene.light(lit);
  };
}
