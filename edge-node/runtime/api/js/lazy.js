// The modules that are not in the snapshot. Each is compiled on first use, with those that it imports.

import { core } from "ext:core/mod.js";

/** @type {(specifier: string) => () => any} A function that gives the module's exports. */
export const lazily = core.createLazyLoader;

/** @type {Record<string, Function | undefined>} Each class's module puts it here as it loads. */
export const loaded = { AbortSignal: undefined, Blob: undefined, FormData: undefined, ReadableStream: undefined };

/**
 * Like `instanceof`, but loads nothing: a class that is not loaded has no instances.
 * @param {unknown} value
 * @param {Function | undefined} type One of `loaded`.
 */
export function isInstance(value, type) {
  return type !== undefined && value instanceof type;
}

/**
 * Sets a global.
 * @param {string | symbol} name
 * @param {unknown} value
 */
export function define(name, value) {
  Reflect.defineProperty(globalThis, name, { value, writable: true, configurable: true, enumerable: false });
  return value;
}

/**
 * Makes a global whose value is made when it is first read.
 * @param {string} name
 * @param {() => unknown} make
 */
export function defineLater(name, make) {
  Object.defineProperty(globalThis, name, {
    get: () => define(name, make()),
    set(value) {
      define(name, value);
    },
    configurable: true,
  });
}

/**
 * Makes globals of a module's exports, without loading it.
 * @param {string} specifier
 * @param {string[]} names
 */
export function defineLazily(specifier, names) {
  for (const name of names) defineLater(name, () => lazily(specifier)()[name]);
}

export const events = lazily("ext:web/events.js");
export const streams = lazily("ext:web/streams.js");
