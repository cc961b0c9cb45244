// The Save menu. The server writes the files of data, and the page draws the picture.

import { callForFile } from "./api.js";
import { pictureOf } from "./picture.js";
import { withoutKey } from "./statements.js";
import { attachPopup } from "./ui/controls.js";
import { byId, element, setChildren } from "./ui/dom.js";
import { icon } from "./ui/icons.js";
import { rowButton, words } from "./ui/lists.js";
import { currentStatement } from "./ui/statement.js";
import { Work } from "./ui/work.js";

const FORMATS = [
  { ending: "tif", name: "GeoTIFF", about: "A raster, for sites on a grid", needsMap: true },
  { ending: "gpkg", name: "GeoPackage", about: "A feature for each row", needsMap: true },
  { ending: "csv", name: "CSV", about: "Every row, as a table", needsMap: false },
  { ending: "png", name: "PNG", about: "This map, with its legend", needsMap: true },
];

/** By when the browser has surely begun to read the file. */
const DOWNLOAD_MS = 60_000;

function download(file, name) {
  const href = URL.createObjectURL(file);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
}

export function startSaveMenu(stage) {
  const work = new Work();
  const menu = byId("save-menu");
  const choices = element("div");
  setChildren(menu, choices, work.element);
  byId("save").prepend(icon("save"));
  const close = attachPopup(byId("save"), menu);

  let failedStatement = null;

  const save = async ({ ending, name }) => {
    const { table } = stage;
    const statement = currentStatement();
    const stem = `${table.name}-${document.body.dataset.screen}`.replace(/[^\p{L}\p{N}_-]+/gu, "_");
    failedStatement = null;
    const saved = ending === "tif" ? withoutKey(table, statement) : statement;
    const write = (options) =>
      ending === "png"
        ? pictureOf(stage)
        : callForFile("save", { statement: saved, format: ending }, options);
    const file = await work.run(`Writing the ${name}`, write);
    failedStatement = file === null ? statement : null;
    // The menu has the reason for a failure, so it must be in sight.
    if (file === null) return menu.hidden && byId("save").click();
    download(file, `${stem}.${ending}`);
    close();
  };

  const choice = (format) => {
    const button = rowButton(() => save(format), words(format.name, format.about));
    button.disabled = format.needsMap && stage.key === null;
    return button;
  };
  byId("save").addEventListener("click", () => {
    // The reason why another view could not be saved says nothing of this one.
    if (failedStatement !== null && failedStatement !== currentStatement()) work.stop();
    setChildren(choices, FORMATS.map(choice));
  });
}
