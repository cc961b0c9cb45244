// Buttons and form fields. Each is a native control, and so works by keyboard.

import { cssColour } from "../format.js";
import { element } from "./dom.js";
import { icon } from "./icons.js";

let radioGroups = 0;

export function button(label, onclick, kind = "plain") {
  return element(`button.button.${kind}`, { type: "button", onclick }, label);
}

export function iconButton(name, label, onclick) {
  const attributes = { type: "button", title: label, "aria-label": label, onclick };
  return element("button.icon-button", attributes, icon(name));
}

export function field(label, control) {
  control.setAttribute("aria-label", label);
  return element("label.field", element("span.field-name", label), control);
}

export function option(value, label = value) {
  return element("option", { value }, String(label));
}

/** Its `change` gives the chosen value, or null for the empty one. */
export function select(options, change) {
  return element("select", { onchange: (event) => change(event.target.value || null) }, options);
}

/** Radio buttons in a row. `choices` maps each value to its label. */
export class Segments {
  constructor(legend, choices, change) {
    const name = `segments-${radioGroups++}`;
    const segment = ([value, label]) => {
      const radio = element("input", {
        type: "radio",
        name,
        value,
        onchange: () => change?.(value),
      });
      return element("label", radio, element("span", label));
    };
    const row = element("div.segments", Object.entries(choices).map(segment));
    this.element = element("fieldset.field", element("legend.field-name", legend), row);
    this.value = Object.keys(choices)[0];
  }

  get value() {
    return this.element.querySelector(":checked").value;
  }

  set value(value) {
    for (const radio of this.element.querySelectorAll("input")) {
      radio.checked = radio.value === value;
    }
  }
}

export function swatch(colour) {
  const patch = element("span.swatch");
  patch.style.background = cssColour(colour);
  return patch;
}

/** A bar whose length is a share, from 0 to 1. */
export function bar(share, colour = null) {
  const filled = element("span");
  filled.style.width = `${100 * share}%`;
  if (colour) filled.style.background = cssColour(colour);
  return element("span.bar", { "aria-hidden": "true" }, filled);
}

/** Says what to do, where there is nothing to show yet. */
export function invitation(iconName, heading, text) {
  return element("div.invitation", icon(iconName), element("strong", heading), element("p", text));
}

/** A button that opens a panel, which Escape or a click elsewhere closes. */
export function attachPopup(opener, popup) {
  const setOpen = (isOpen) => {
    popup.hidden = !isOpen;
    opener.setAttribute("aria-expanded", String(isOpen));
  };
  const close = () => {
    if (popup.contains(document.activeElement)) opener.focus();
    setOpen(false);
  };
  const closeIfOutside = ({ target }) => {
    if (!popup.contains(target) && !opener.contains(target)) setOpen(false);
  };

  setOpen(false);
  opener.addEventListener("click", () => setOpen(popup.hidden));
  document.addEventListener("pointerdown", closeIfOutside);
  document.addEventListener("focusin", closeIfOutside);
  document.addEventListener("keydown", (event) => event.key === "Escape" && close());
  return close;
}
