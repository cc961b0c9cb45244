// Starts the page, and keeps it in step with the view in the address.
//
// A screen is a class with an `element` for the panel, `update(view)`, `pick(at, view)` for a click
// on the map, and `leave()`. Each is made once for a table.

import { adjust, currentView, onViewChange, record } from "./address.js";
import { connection } from "./api.js";
import { fitted } from "./choices.js";
import { startSaveMenu } from "./save.js";
import { ChangeScreen } from "./screens/change.js";
import { ClustersScreen } from "./screens/clusters.js";
import { emptyDatabase, obstacleTo } from "./screens/empty.js";
import { InspectScreen } from "./screens/inspect.js";
import { LabelScreen } from "./screens/label.js";
import { MapScreen } from "./screens/map.js";
import { QueryScreen } from "./screens/query.js";
import { SimilarScreen } from "./screens/similar.js";
import { Stage } from "./stage.js";
import {
  describeTable,
  listTables,
  showTableChoice,
  showYearChoice,
  startTableChoice,
  tableToShow,
} from "./tables.js";
import { byId, setChildren } from "./ui/dom.js";
import { complain, say } from "./ui/message.js";
import { startSheet } from "./ui/sheet.js";
import { startStatement } from "./ui/statement.js";
import { showTab, startTabs } from "./ui/tabs.js";
import { Work } from "./ui/work.js";

const SCREENS = {
  map: MapScreen,
  similar: SimilarScreen,
  inspect: InspectScreen,
  label: LabelScreen,
  change: ChangeScreen,
  clusters: ClustersScreen,
  query: QueryScreen,
};

startSheet();
const stage = new Stage();
const opening = new Work();
const screens = new Map();
let screen = null;

/** Gives whether it is now the stage's table. */
async function openTable(name) {
  screen?.leave();
  screen = null;
  screens.clear();
  stage.setTable(null);
  setChildren(byId("screen"), opening.element);

  const table = await opening.run(
    `Opening ${name}`,
    (options) => describeTable(name, options),
    () => adjust({}),
  );
  if (table === null) return false;
  stage.setTable(table);
  showTableChoice(table);
  return true;
}

function openScreen(name) {
  const { table } = stage;
  if (!screens.has(name)) {
    screens.set(name, obstacleTo(name, table, stage) ?? new SCREENS[name](table, stage));
  }
  if (screen === screens.get(name)) return;

  screen?.leave();
  screen = screens.get(name);
  stage.callout.close();
  stage.map.clearMarks();
  stage.setSources([table]);
  showTab(name);
  stage.setMapInSight(table.bounds !== null);
  setChildren(byId("screen"), screen.element);
  byId("scroller").scrollTo(0, 0);
  byId("screen").scrollTo(0, 0);
}

function placeCamera(at) {
  const { map, table } = stage;
  if (at !== null) map.jumpTo(at);
  else if (table.bounds) map.move((camera) => camera.moveTo(camera.framing(table.bounds)));
}

async function render({ isFromHistory }) {
  const asked = currentView().table;
  const name = tableToShow(asked);
  const isMissing = asked !== null && asked !== name;
  // The places in the address were the missing table's.
  if (isMissing) record({ at: null, like: null, unlike: null, site: null });
  if (asked !== name) record({ table: name });

  const isNewTable = name !== stage.table?.name;
  if (isNewTable && !(await openTable(name))) return;

  const view = fitted(currentView(), stage.table);
  const screenName = Object.hasOwn(SCREENS, view.screen) ? view.screen : "map";
  openScreen(screenName);
  showYearChoice(screenName === "change" ? null : view.year);
  document.title = `${name} · LandQL`;
  if (isNewTable || isFromHistory) placeCamera(view.at);

  screen.update(view);
  if (isMissing) say(`There is no table ${asked} here, so this is ${name}.`);
}

function listenToMap() {
  const { map } = stage;
  const view = () => fitted(currentView(), stage.table);
  map.on("move", () => record({ at: map.camera.place }));
  map.on("pick", (at) => screen?.pick?.(at, view()));
  map.on("doublepick", (at) => {
    if (screen?.doublePick) screen.doublePick(at, view());
    else map.move((camera) => camera.zoomAbout(at.event.shiftKey ? 0.5 : 2, at.left, at.top));
  });
  byId("skip").addEventListener("click", () => map.canvas.focus());
}

async function start() {
  connection.addEventListener("lost", () => (byId("gone").hidden = false));
  connection.addEventListener("found", () => (byId("gone").hidden = true));
  startTabs(Object.keys(SCREENS));
  startTableChoice();
  startStatement();
  startSaveMenu(stage);
  listenToMap();

  setChildren(byId("screen"), opening.element);
  const about = await opening.run("Opening the database", listTables);
  if (about === null) return;

  // Another program may have made a table meanwhile, or the server may have gone.
  addEventListener("focus", () => listTables().catch(complain));
  if (about.tables.length === 0) {
    document.body.classList.add("empty");
    stage.setMapInSight(false);
    setChildren(byId("screen"), emptyDatabase(about.database));
    return;
  }

  onViewChange(render);
  render({ isFromHistory: true });
}

start();
