// `AsyncLocalStorage` and `AsyncResource`, as workerd has them. There are no hooks.

import { op_current_request as currentRequest } from "ext:core/ops";
import { checkFunction, wrongType } from "ext:node/errors.js";
import { refuse } from "ext:node/missing.js";
import { currentStores, setStores, withStores } from "ext:web/async_context.js";

/**
 * Keeps the present stores, to run functions with later. A request's are for that request alone.
 * @returns {(callback: Function, receiver: unknown, args: unknown[]) => unknown}
 */
function capture() {
  const [stores, owner] = [currentStores(), currentRequest()];
  return (callback, receiver, args) => {
    if (owner !== 0 && owner !== currentRequest()) {
      throw new Error("Cannot call this AsyncLocalStorage bound function outside of the request in which it was created.");
    }
    return withStores(stores, () => Reflect.apply(callback, receiver, args));
  };
}

class AsyncLocalStorage {
  #defaultValue;
  #name;

  /** @param {{ defaultValue?: unknown, name?: string }} [options] */
  constructor({ defaultValue, name = "" } = {}) {
    this.#defaultValue = defaultValue;
    this.#name = `${name}`;
  }

  /** @param {Function} callback */
  static bind(callback) {
    checkFunction("fn", callback);
    const run = capture();
    return (/** @type {unknown[]} */ ...args) => run(callback, undefined, args);
  }

  static snapshot() {
    const run = capture();
    return (/** @type {Function} */ callback, /** @type {unknown[]} */ ...args) => run(callback, undefined, args);
  }

  get name() {
    return this.#name;
  }

  getStore() {
    const stores = currentStores();
    return stores?.has(this) ? stores.get(this) : this.#defaultValue;
  }

  /** @type {(store: unknown, callback: Function, ...args: unknown[]) => unknown} */
  run(store, callback, ...args) {
    return withStores(new Map(currentStores()).set(this, store), () => callback(...args));
  }

  /** @type {(callback: Function, ...args: unknown[]) => unknown} */
  exit(callback, ...args) {
    return this.run(undefined, callback, ...args);
  }

  /** For `using`, by which `diagnostics_channel` binds a store. @param {unknown} store */
  withScope(store) {
    const outer = this.getStore();
    const enter = (/** @type {unknown} */ value) => setStores(new Map(currentStores()).set(this, value));
    enter(store);
    const dispose = () => enter(outer);
    return { dispose, [Symbol.dispose]: dispose };
  }

  enterWith() {
    refuse("AsyncLocalStorage.enterWith");
  }

  disable() {
    refuse("AsyncLocalStorage.disable");
  }
}

class AsyncResource {
  #run = capture();

  /** @param {string} type */
  constructor(type) {
    if (typeof type !== "string") throw wrongType("type", "a string");
  }

  /** @type {(callback: Function, type?: string, receiver?: unknown) => Function} */
  static bind(callback, type, receiver) {
    return new AsyncResource(type ?? "bound").bind(callback, receiver);
  }

  /** @type {(callback: Function, receiver?: unknown, ...args: unknown[]) => unknown} */
  runInAsyncScope(callback, receiver, ...args) {
    return this.#run(callback, receiver, args);
  }

  /** @type {(callback: Function, receiver?: unknown) => Function} */
  bind(callback, receiver) {
    checkFunction("fn", callback);
    const run = this.#run;
    /** @type {(this: unknown, ...args: unknown[]) => unknown} */
    function bound(...args) {
      return run(callback, receiver === undefined ? this : receiver, args);
    }
    return Object.defineProperty(bound, "length", { value: callback.length });
  }

  /** It tells the hooks, of which there are none. */
  emitDestroy() {
    return this;
  }

  asyncId() {
    refuse("AsyncResource.asyncId");
  }

  triggerAsyncId() {
    refuse("AsyncResource.triggerAsyncId");
  }
}

export default { AsyncLocalStorage, AsyncResource };
