// Makes elements. Text goes in as text nodes, and nothing on the page is ever parsed as markup.

/**
 * `element("p.hint", {title: "..."}, "text", child)`. The attributes are optional. One that starts
 * with "on" is a listener. Children that are null or false are left out.
 */
export function element(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, rest);
}

export function svgElement(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, rest);
}

function fill(node, classes, rest) {
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  if (classes.length > 0) node.classList.add(...classes);

  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value !== null) node.setAttribute(name, value);
  }
  setChildren(node, ...rest);
  return node;
}

export function setChildren(node, ...children) {
  const isPresent = (child) => child !== null && child !== undefined && child !== false;
  node.replaceChildren(...children.flat(3).filter(isPresent));
}

/** Replaces a list's items. If a control in it had the focus, the one now in its place gets it. */
export function setChildrenKeepingFocus(node, ...children) {
  const controls = () => [...node.querySelectorAll("button, input, select")];
  const focused = controls().indexOf(document.activeElement);
  setChildren(node, ...children);
  if (focused >= 0) (controls()[focused] ?? controls().at(-1) ?? byId("map")).focus();
}

export function byId(id) {
  return document.getElementById(id);
}

/** Has a screen reader say something. */
export function announce(text) {
  byId("announcements").textContent = text;
}
