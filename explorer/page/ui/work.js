// One piece of work at a time, with its progress, a way to cancel it, and its error.

import { call, isAbort, ServerGone } from "../api.js";
import { sentence } from "../format.js";
import { button } from "./controls.js";
import { element, setChildren } from "./dom.js";

/** Work that is done sooner shows nothing, so that the page does not flicker. */
const QUIET_MS = 300;
const POLL_MS = 400;

export function errorNotice(error, retry = null) {
  return element(
    "div.notice.error",
    { role: "alert" },
    element(
      "div",
      element("p", sentence(error.message)),
      error.help && element("p.help", sentence(error.help)),
    ),
    retry && button("Try again", retry),
  );
}

export class Work {
  element = element("div.work");
  #controller = null;

  /**
   * Cancels the work before, and runs `task({signal, job})`. Gives its result, or null if it failed
   * or was cancelled. The user is then offered `retry`.
   */
  async run(title, task, retry = null) {
    this.stop();
    const controller = new AbortController();
    const options = { signal: controller.signal, job: crypto.randomUUID() };
    this.#controller = controller;
    const timer = setTimeout(() => this.#showProgress(title, options, retry), QUIET_MS);

    try {
      const result = await task(options);
      if (controller.signal.aborted) return null;
      this.stop();
      return result;
    } catch (error) {
      if (isAbort(error) || controller.signal.aborted) return null;
      this.stop();
      // The page as a whole says that the server has gone. A refusal would only come again.
      if (!(error instanceof ServerGone)) setChildren(this.element, errorNotice(error));
      return null;
    } finally {
      clearTimeout(timer);
    }
  }

  stop() {
    this.#controller?.abort();
    this.#controller = null;
    setChildren(this.element);
  }

  #cancel(retry) {
    this.stop();
    const again = retry && button("Try again", retry);
    setChildren(
      this.element,
      element("div.notice", { role: "status" }, element("p", "Cancelled."), again),
    );
    again?.focus();
  }

  async #showProgress(title, { signal, job }, retry) {
    if (signal.aborted) return;
    const meter = element("progress", { "aria-label": title });
    const step = element("span.step");
    const words = element("div", element("p", `${title}…`, step), meter);
    const cancel = button("Cancel", () => this.#cancel(retry));
    setChildren(this.element, element("div.notice.busy", { role: "status" }, words, cancel));

    while (!signal.aborted) {
      const progress = await call("progress", { job }).catch(() => null);
      step.textContent = progress?.task ?? "";
      if (progress?.total > 0) meter.value = progress.done / progress.total;
      else meter.removeAttribute("value");
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }
}
