// Line icons, each one path on a grid of 24.

import { svgElement } from "./dom.js";

function circle(x, y, radius) {
  const half = `a${radius} ${radius} 0 1 0`;
  return `M${x - radius} ${y}${half} ${2 * radius} 0${half} ${-2 * radius} 0`;
}

const PATHS = {
  map: "M3.5 6.5l5.5-2 6 2.5 5.5-2v12.5l-5.5 2-6-2.5-5.5 2zM9 4.5v12.5M15 7v12.5",
  similar: `${circle(9, 12, 6)}${circle(15, 12, 6)}`,
  inspect: `${circle(12, 12, 8.5)}M12 11v5.5M12 7.8v.1`,
  label: `M4 4h7.5l8.5 8.5-7.5 7.5-8.5-8.5z${circle(8.3, 8.3, 0.7)}`,
  change: "M12 3v18M9 5.5H4v13h5M15 5.5h5v13h-5",
  clusters: `${circle(12, 7, 3.2)}${circle(6.5, 16.5, 3.2)}${circle(17.5, 16.5, 3.2)}`,
  query: "M5 7l5 5-5 5M12.5 17.5H19",
  search: `${circle(10.5, 10.5, 6)}M15 15l5 5`,
  save: "M12 4v11M7.5 10.5l4.5 4.5 4.5-4.5M5 19.5h14",
  layers: "M12 4l9 5-9 5-9-5zM3.5 14.5l8.5 4.7 8.5-4.7",
  fit: "M4.5 9V4.5H9M15 4.5h4.5V9M19.5 15v4.5H15M9 19.5H4.5V15",
  plus: "M12 5.5v13M5.5 12h13",
  minus: "M5.5 12h13",
  close: "M7 7l10 10M17 7L7 17",
  copy: "M9 9h10.5v10.5H9zM5 15V4.5h10",
  code: "M8.5 7.5L4 12l4.5 4.5M15.5 7.5L20 12l-4.5 4.5",
  undo: "M8.5 5.5l-4 4 4 4M4.5 9.5H15a4.5 4.5 0 0 1 0 9h-4",
  redo: "M15.5 5.5l4 4-4 4M19.5 9.5H9a4.5 4.5 0 0 0 0 9h4",
  pointer: "M7 4l12 8-5.5 1.5L11 19z",
  swipe: "M9 8l-4 4 4 4M15 8l4 4-4 4",
  pencil: "M5 19l1-4.5L16 4.5l3.5 3.5-10 10z",
  table: "M4 5h16v14H4zM4 10h16M10 10v9",
};

export function icon(name) {
  const attributes = { viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svgElement("svg.icon", attributes, svgElement("path", { d: PATHS[name] }));
}
