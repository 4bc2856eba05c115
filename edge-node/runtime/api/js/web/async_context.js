// The stores of `AsyncLocalStorage`. V8 carries one value across each `await`, `then` and microtask. It is the
// running code's mark (src/turn.rs) or, where there are stores, the pair of that mark and the stores.

import { core } from "ext:core/mod.js";

const { getAsyncContext, setAsyncContext } = core;

/** @returns {ReadonlyMap<object, any> | undefined} Never changed once made. */
export function currentStores() {
  const context = getAsyncContext();
  return typeof context === "object" ? /** @type {any} */ (context[1]) : undefined;
}

/**
 * Holds for the rest of this microtask or turn, and for what that starts. A Worker cannot change its mark this way.
 * @param {unknown} stores
 */
export function setStores(stores) {
  const context = getAsyncContext();
  const mark = typeof context === "object" ? context[0] : context;
  setAsyncContext(stores === undefined ? mark : [mark, stores]);
}

/**
 * @template T
 * @param {unknown} stores
 * @param {() => T} start
 */
export function withStores(stores, start) {
  const outer = currentStores();
  setStores(stores);
  try {
    return start();
  } finally {
    setStores(outer);
  }
}

/**
 * For a source of events: each is new work, which must not see the stores of the code that opened the source.
 * @type {<T>(start: () => T) => T}
 */
export const withoutStores = (start) => withStores(undefined, start);
