// The common methods of an EventEmitter, for `process`. Node's class would slow the start of each script that reads `env`.

import { checkFunction } from "ext:node/errors.js";
import { refuse } from "ext:node/missing.js";

/** @param {(type: unknown) => void} [watch] Is told of each new listener's event. */
export function emitter(watch) {
  /** @type {Map<unknown, { listener: Function, once: boolean }[]>} */
  const byType = new Map();
  const entriesOf = (/** @type {unknown} */ type) => byType.get(type) ?? [];

  /** @type {(once: boolean, place: number) => (this: unknown, type: unknown, listener: Function) => unknown} */
  const adder = (once, place) =>
    function (type, listener) {
      checkFunction("listener", listener);
      if (type === "newListener" || type === "removeListener") refuse(`The "${type}" event of process`);
      watch?.(type);
      byType.set(type, entriesOf(type).toSpliced(place, 0, { listener, once }));
      return this;
    };

  /** @type {(this: unknown, type: unknown, listener: Function) => unknown} */
  function off(type, listener) {
    const at = entriesOf(type).findLastIndex((entry) => entry.listener === listener);
    if (at >= 0) byType.set(type, entriesOf(type).toSpliced(at, 1));
    return this;
  }

  return {
    on: adder(false, Infinity),
    addListener: adder(false, Infinity),
    once: adder(true, Infinity),
    prependListener: adder(false, 0),
    prependOnceListener: adder(true, 0),
    off,
    removeListener: off,
    listeners: (/** @type {unknown} */ type) => entriesOf(type).map(({ listener }) => listener),
    listenerCount: (/** @type {unknown} */ type) => entriesOf(type).length,

    /** @param {unknown} [type] */
    removeAllListeners(type) {
      if (type === undefined) byType.clear();
      else byType.delete(type);
      return this;
    },

    /** @type {(type: unknown, ...args: unknown[]) => boolean} */
    emit(type, ...args) {
      const entries = entriesOf(type);
      if (type === "error" && entries.length === 0) throw args[0];
      byType.set(type, entries.filter(({ once }) => !once));
      for (const { listener } of entries) listener.apply(this, args);
      return entries.length > 0;
    },
  };
}
