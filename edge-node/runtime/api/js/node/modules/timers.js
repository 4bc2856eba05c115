// Node's timers are objects. Each holds one of the runtime's, which are numbers.

import { checkFunction } from "ext:node/errors.js";
import { refuse } from "ext:node/missing.js";
import promises from "ext:node/modules/timers/promises.js";
import { clearTimeout as stop, setInterval as every, setTimeout as after } from "ext:web/timers.js";

class Timeout {
  #start;
  #id;
  #hasRef = true;
  #isClosed = false;
  #isIdKnown = false;

  /** @type {(start: typeof after, callback: Function, delay: number | undefined, args: unknown[]) => Timeout} */
  static of(start, callback, delay, args) {
    checkFunction("callback", callback);
    /** @type {Timeout} */
    const timeout = new Timeout(() => start(() => callback.apply(timeout, args), delay));
    return timeout;
  }

  /** @param {() => number} start */
  constructor(start) {
    this.#start = start;
    this.#id = start();
  }

  refresh() {
    // It gets a new id, and the old one would no longer clear it.
    if (this.#isIdKnown) refuse("Refreshing a timer that has been used as a number");
    stop(this.#id);
    if (!this.#isClosed) this.#id = this.#start();
    return this;
  }

  close() {
    this.#isClosed = true;
    stop(this.#id);
    return this;
  }

  // No timer keeps a request going after its response, so these change only what `hasRef` says.

  ref() {
    this.#hasRef = true;
    return this;
  }

  unref() {
    this.#hasRef = false;
    return this;
  }

  hasRef() {
    return this.#hasRef;
  }

  [Symbol.dispose]() {
    this.close();
  }

  [Symbol.toPrimitive]() {
    this.#isIdKnown = true;
    return this.#id;
  }
}

/** @typedef {(callback: Function, delay?: number, ...args: unknown[]) => Timeout} Start */

/** @type {Start} */
const setTimeout = (callback, delay, ...args) => Timeout.of(after, callback, delay, args);

/** @type {Start} */
const setInterval = (callback, delay, ...args) => Timeout.of(every, callback, delay, args);

/** @type {(callback: Function, ...args: unknown[]) => Timeout} */
const setImmediate = (callback, ...args) => Timeout.of(after, callback, 0, args);

/** @param {Timeout | number} [timer] */
const clear = (timer) => void (timer instanceof Timeout ? timer.close() : stop(timer));

const PROMISIFIED = Symbol.for("nodejs.util.promisify.custom");
Object.assign(setTimeout, { [PROMISIFIED]: promises.setTimeout });
Object.assign(setImmediate, { [PROMISIFIED]: promises.setImmediate });

export default { setImmediate, setInterval, setTimeout, clearImmediate: clear, clearInterval: clear, clearTimeout: clear };
