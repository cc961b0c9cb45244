// The tabs that choose a screen. Arrow keys move among them, and Enter opens one.

import { navigate } from "../address.js";
import { byId, element, setChildren } from "./dom.js";
import { icon } from "./icons.js";
import { showBoth } from "./sheet.js";

const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

function tab(name) {
  const onclick = () => {
    showBoth();
    navigate({ screen: name });
  };
  const attributes = {
    type: "button",
    role: "tab",
    id: `tab-${name}`,
    "aria-controls": "screen",
    onclick,
  };
  return element("button", attributes, icon(name), name[0].toUpperCase() + name.slice(1));
}

export function startTabs(names) {
  const tabs = names.map(tab);
  setChildren(byId("tabs"), tabs);
  byId("tabs").addEventListener("keydown", (event) => {
    if (!Object.hasOwn(STEPS, event.key) || event.altKey) return;
    event.preventDefault();
    tabs.at((tabs.indexOf(event.target) + STEPS[event.key]) % tabs.length).focus();
  });
}

export function showTab(name) {
  document.body.dataset.screen = name;
  byId("screen").setAttribute("aria-labelledby", `tab-${name}`);
  for (const each of byId("tabs").children) {
    const isChosen = each.id === `tab-${name}`;
    each.setAttribute("aria-selected", String(isChosen));
    each.tabIndex = isChosen ? 0 : -1;
  }
}
