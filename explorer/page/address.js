// The view, which lives in the address's fragment. Everything on screen follows from it.
//
// A field that is absent or malformed is null. `choices.js` then fits the view to its table.

const text = { read: (written) => written, write: (value) => value };
const number = { read: (written) => readNumbers(written, 1)?.[0] ?? null, write: String };

const camera = {
  read(written) {
    const [lon, lat, zoom] = readNumbers(written, 3) ?? [];
    return isPlace(lon, lat) ? { lon, lat, zoom } : null;
  },
  write({ lon, lat, zoom }) {
    // Enough decimals to place the centre within a pixel.
    const decimals = Math.ceil(Math.max(zoom, 0) * 0.31) + 1;
    return `${lon.toFixed(decimals)},${lat.toFixed(decimals)},${zoom.toFixed(2)}`;
  },
};

const site = {
  read(written) {
    const [lon, lat, year = null] = readNumbers(written, 2) ?? readNumbers(written, 3) ?? [];
    return isPlace(lon, lat) ? { lon, lat, year } : null;
  },
  write: ({ lon, lat, year = null }) => (year === null ? [lon, lat] : [lon, lat, year]).join(","),
};

const sites = {
  read: (written) => written.split(";").map(site.read).filter(Boolean),
  write: (list) => list.map(site.write).join(";"),
};

/** Names may hold any character, so they are kept apart as JSON. */
const sources = {
  read(written) {
    try {
      return JSON.parse(written).map(([table, column]) => ({ table, column }));
    } catch {
      return null;
    }
  },
  write: (list) =>
    list.length > 0 ? JSON.stringify(list.map(({ table, column }) => [table, column])) : "",
};

const FIELDS = {
  table: text,
  screen: text,
  year: number,
  colour: text,
  like: sites,
  unlike: sites,
  threshold: number,
  spread: number,
  site,
  course: text,
  imported: sources,
  show: text,
  from: number,
  to: number,
  compare: text,
  k: number,
  query: text,
  band: text,
  at: camera,
};

/** Browsers refuse to replace a history entry many times a second. */
const REPLACE_DELAY_MS = 200;

let view = parse(location.hash);
let pendingReplace = null;
let listener = () => {};

function readNumbers(written, count) {
  const numbers = written.split(",").map((part) => (part.trim() === "" ? NaN : Number(part)));
  return numbers.length === count && numbers.every(Number.isFinite) ? numbers : null;
}

function isPlace(lon, lat) {
  return Math.abs(lon) <= 180 && Math.abs(lat) <= 90;
}

function parse(fragment) {
  const given = new URLSearchParams(fragment.slice(1));
  const read = ([name, field]) => [name, given.get(name) ? field.read(given.get(name)) : null];
  return Object.fromEntries(Object.entries(FIELDS).map(read));
}

function fragmentOf(fields) {
  const parameters = new URLSearchParams();
  for (const [name, field] of Object.entries(FIELDS)) {
    const written = (fields[name] ?? null) === null ? "" : field.write(fields[name]);
    if (written !== "") parameters.set(name, written);
  }
  return `#${parameters.toString().replaceAll("%2C", ",").replaceAll("%3B", ";")}`;
}

function replaceEntry() {
  clearTimeout(pendingReplace);
  history.replaceState(null, "", fragmentOf(view));
}

export function currentView() {
  return view;
}

/** The listener is told whether the view came from the history, and so may be of another place. */
export function onViewChange(callback) {
  listener = callback;
}

/** Changes some fields, as a step that Back undoes. */
export function navigate(changes) {
  replaceEntry();
  view = parse(fragmentOf({ ...view, ...changes }));
  if (fragmentOf(view) !== location.hash) history.pushState(null, "", fragmentOf(view));
  listener({ isFromHistory: false });
}

/** Changes some fields within this step, as a slider does. */
export function adjust(changes) {
  record(changes);
  listener({ isFromHistory: false });
}

/** Writes down what is on screen already, such as where the map has been dragged to. */
export function record(changes) {
  view = { ...view, ...changes };
  clearTimeout(pendingReplace);
  pendingReplace = setTimeout(replaceEntry, REPLACE_DELAY_MS);
}

/** Starts a new search from one site. */
export function navigateToSimilar({ lon, lat }, year) {
  navigate({ screen: "similar", like: [{ lon, lat, year }], unlike: null });
}

/** Starts afresh on another table, keeping only what makes sense for any. */
export function navigateToTable(table) {
  navigate({ ...parse("#"), table, screen: view.screen });
}

addEventListener("popstate", () => {
  clearTimeout(pendingReplace);
  view = parse(location.hash);
  listener({ isFromHistory: true });
});
