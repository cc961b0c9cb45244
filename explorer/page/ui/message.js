// Passing words over the map.

import { isAbort, ServerGone } from "../api.js";
import { byId, element, setChildren } from "./dom.js";
import { errorNotice } from "./work.js";

const MESSAGE_MS = 4000;
const ERROR_MS = 12_000;

let timer = null;

export function clearMessage() {
  clearTimeout(timer);
  setChildren(byId("message"));
}

function flash(notice, duration) {
  clearTimeout(timer);
  setChildren(byId("message"), notice);
  timer = setTimeout(clearMessage, duration);
}

export function say(text) {
  flash(element("div.notice", { role: "status" }, element("p", text)), MESSAGE_MS);
}

/** Cancelled work is no fault, and the page as a whole says that the server has gone. */
export function complain(error) {
  if (isAbort(error) || error instanceof ServerGone) return;
  flash(errorNotice(error), ERROR_MS);
}
