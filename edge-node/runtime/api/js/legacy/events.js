// Listeners, when their `this` was the global object and their exceptions left `dispatchEvent`.

import { has } from "ext:workers/compatibility.js";

/** @type {WeakMap<object, EventListener>} */
const wrappers = new WeakMap();

/** @type {WeakMap<Event, unknown[]>} What has been thrown, for each event that the Worker is dispatching. */
const thrown = new WeakMap();

/** @param {any} listener */
function wrapped(listener) {
  if (Object(listener) !== listener) return listener;
  /** @type {(this: EventTarget, event: Event) => void} */
  function wrapper(event) {
    try {
      if (typeof listener === "function") listener.call(has("set_event_target_this") ? this : globalThis, event);
      else listener.handleEvent(event);
    } catch (error) {
      if (!thrown.get(event)?.push(error)) throw error;
      event.stopImmediatePropagation();
    }
  }
  if (!wrappers.has(listener)) wrappers.set(listener, wrapper);
  return wrappers.get(listener);
}

/** @param {EventTarget} prototype */
export function amend(prototype) {
  const { addEventListener, removeEventListener, dispatchEvent } = prototype;
  prototype.addEventListener = function (type, listener, options) {
    addEventListener.call(this, type, wrapped(listener), options);
  };
  prototype.removeEventListener = function (type, listener, options) {
    removeEventListener.call(this, type, wrapped(listener), options);
  };
  if (has("spec_compliant_dispatch_exceptions")) return;
  prototype.dispatchEvent = function (event) {
    /** @type {unknown[]} */
    const errors = [];
    if (!event.isTrusted) thrown.set(event, errors);
    const result = dispatchEvent.call(this, event);
    if (errors.length > 0) throw errors[0];
    return result;
  };
}
