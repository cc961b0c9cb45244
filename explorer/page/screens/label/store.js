// A table's labels, as the server last gave them; the writes that change them; and undo.

import { call } from "../../api.js";

export class LabelStore {
  /** The server's state: `labels`, `classes`, `statements` and so on. Null until it is read. */
  state = null;

  /** Goes up whenever the labels change, since the statements may read the same as before. */
  version = 0;

  /** The `table`, `year` and imported `sources` that the calls are about. */
  scope = null;

  #undos = [];
  #redos = [];
  #last = Promise.resolve();

  get canUndo() {
    return this.#undos.length > 0;
  }

  get canRedo() {
    return this.#redos.length > 0;
  }

  read() {
    const { scope } = this;
    return this.#inTurn(() => this.#call("labels", scope));
  }

  /** One of the server's writes. A label goes in the year that was on screen when it was made. */
  write(name, parameters) {
    const { scope } = this;
    return this.#inTurn(async () => {
      const { undo } = await this.#call(name, { ...scope, ...parameters });
      if (undo.length === 0) return;
      this.#undos.push(undo);
      this.#redos = [];
    });
  }

  undo() {
    return this.#inTurn(() => this.#revert(this.#undos, this.#redos));
  }

  redo() {
    return this.#inTurn(() => this.#revert(this.#redos, this.#undos));
  }

  /** A step leaves its stack only once it has worked. */
  async #revert(from, to) {
    if (from.length === 0) return;
    const { undo } = await this.#call("set_labels", { ...this.scope, labels: from.at(-1) });
    from.pop();
    if (undo.length > 0) to.push(undo);
  }

  async #call(name, parameters) {
    const state = await call(name, parameters);
    if (JSON.stringify(state.labels) !== JSON.stringify(this.state?.labels)) this.version += 1;
    this.state = state;
    return state;
  }

  /** Calls go one after another, and none is ever aborted. */
  #inTurn(task) {
    const outcome = this.#last.then(task);
    this.#last = outcome.catch(() => {});
    return outcome;
  }
}
