// Calls to the server. Every address is relative, as the page's own has the token.

/** What the server said was wrong. `span` is where in the statement, or null. */
export class Refusal extends Error {
  constructor({ message, help = null, span = null }) {
    super(message);
    this.help = help;
    this.span = span;
  }
}

/** The server no longer holds a layer, which must be asked for again. */
export class LayerDropped extends Error {}

export class ServerGone extends Error {
  message = "The explorer has stopped.";
}

/** Sends "lost" when the server does not answer, and "found" whenever it does. */
export const connection = new EventTarget();

export function isAbort(error) {
  return error?.name === "AbortError";
}

async function post(name, parameters, { signal, job } = {}) {
  const headers = { "Content-Type": "application/json", ...(job && { "LandQL-Job": job }) };
  const request = { method: "POST", headers, body: JSON.stringify(parameters), signal };
  const response = await fetch(`api/${name}`, request).catch((error) => {
    if (isAbort(error)) throw error;
    return null;
  });

  // A later explorer on the same port has another token, and forbids this page.
  if (response === null || response.status === 403) {
    connection.dispatchEvent(new Event("lost"));
    throw new ServerGone();
  }
  connection.dispatchEvent(new Event("found"));

  if (response.ok) return response;
  if (response.status === 410) throw new LayerDropped("The map has expired.");
  if (response.status === 400) throw new Refusal(await response.json());
  throw new Refusal({ message: (await response.text()) || `Error ${response.status}` });
}

/** `options` may have a `signal` that cancels the work, and a `job` by which to ask its progress. */
export async function call(name, parameters = {}, options = {}) {
  return (await post(name, parameters, options)).json();
}

export async function callForBytes(name, parameters, options) {
  return (await post(name, parameters, options)).arrayBuffer();
}

export async function callForFile(name, parameters, options) {
  return (await post(name, parameters, options)).blob();
}

/** Runs a query. The result also has its rows as `records`, keyed by column. */
export async function query(statement, options) {
  const result = await call("query", { statement }, options);
  const names = result.columns.map((column) => column.name);
  const toRecord = (row) => Object.fromEntries(names.map((name, index) => [name, row[index]]));
  return { ...result, records: result.rows.map(toRecord) };
}

/** What the gazetteer calls some sites of a table. If it fails, each is null. */
export async function placeNames(table, sites, options) {
  const points = sites.map(({ lon, lat }) => [lon, lat]);
  try {
    return (await call("place_names", { table: table.name, points }, options)).names;
  } catch (error) {
    if (isAbort(error)) throw error;
    return sites.map(() => null);
  }
}
