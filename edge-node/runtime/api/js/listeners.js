// Events on the global object, and the service-worker syntax. It is no plain EventTarget, since an
// exception in a fetch listener must fail its request.

import { report } from "ext:web/report.js";
import { events } from "ext:workers/lazy.js";

/** @typedef {((event: any) => unknown) | { handleEvent(event: any): unknown }} Listener */
/** @typedef {import("ext:workers/context.js").ExecutionContext} ExecutionContext */

/** @type {typeof globalThis.Event} */
const Event = events().Event;

/** @type {Map<string, Map<Listener, { once: boolean }>>} */
const byType = new Map();

/**
 * @param {string} type
 * @param {Listener | null} listener
 * @param {AddEventListenerOptions | boolean} [options]
 */
export function addEventListener(type, listener, options) {
  const { once = false, signal = undefined } = (typeof options === "object" && options) || {};
  if (!listener || signal?.aborted) return;
  const listeners = byType.get(type) ?? new Map();
  byType.set(type, listeners.set(listener, { once }));
  signal?.addEventListener("abort", () => listeners.delete(listener));
}

/**
 * @param {string} type
 * @param {Listener} listener
 */
export function removeEventListener(type, listener) {
  byType.get(type)?.delete(listener);
}

/** @param {string} type */
export function listensTo(type) {
  return Boolean(byType.get(type)?.size);
}

/**
 * @param {globalThis.Event} event
 * @param {() => boolean} isDone
 */
function callListeners(event, isDone) {
  for (const [listener, { once }] of Array.from(byType.get(event.type) ?? [])) {
    if (once) removeEventListener(event.type, listener);
    if (typeof listener === "function") listener.call(globalThis, event);
    else listener.handleEvent(event);
    if (isDone()) return;
  }
}

/** @param {globalThis.Event} event */
export function dispatchEvent(event) {
  callListeners(event, () => false);
  return !event.defaultPrevented;
}

/**
 * Calls the fetch listeners until one responds.
 * @type {(request: unknown, context: ExecutionContext) => Promise<unknown> | undefined}
 */
export let dispatchFetch;

export class FetchEvent extends Event {
  #request;
  #context;
  #dispatching = true;
  /** @type {Promise<unknown> | undefined} */
  #response;

  static {
    dispatchFetch = (request, context) => {
      const event = new FetchEvent(request, context);
      callListeners(event, () => event.#response !== undefined);
      event.#dispatching = false;
      return event.#response;
    };
  }

  /**
   * @param {unknown} request
   * @param {ExecutionContext} context
   */
  constructor(request, context) {
    super("fetch");
    this.#request = request;
    this.#context = context;
  }

  get request() {
    return this.#request;
  }

  /** @param {unknown} response */
  respondWith(response) {
    if (this.#response) throw new TypeError("FetchEvent.respondWith() has already been called; it can only be called once.");
    if (!this.#dispatching) {
      throw new TypeError("Too late to call FetchEvent.respondWith(). It must be called synchronously in the event handler.");
    }
    this.#response = Promise.resolve(response);
  }

  /** @param {unknown} promise */
  waitUntil(promise) {
    this.#context.waitUntil(promise);
  }

  passThroughOnException() {
    this.#context.passThroughOnException();
  }
}

/**
 * Whether a listener for "error" or "unhandledrejection" has dealt with an error.
 * @param {unknown} error
 * @param {Promise<unknown>} [promise]
 * @param {boolean} [isHandled]
 */
export function handlesUncaught(error, promise, isHandled) {
  const type = isHandled ? "rejectionhandled" : promise ? "unhandledrejection" : "error";
  if (!listensTo(type)) return false;
  try {
    const details = promise ? { promise, reason: error } : { error, message: `Uncaught ${error}` };
    return !dispatchEvent(Object.assign(new Event(type, { cancelable: true }), details));
  } catch (another) {
    report(another);
    return false;
  }
}
