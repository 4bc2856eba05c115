// A call to KV or to R2, in the form that the `operation` module of edge-calls describes.

import { core } from "ext:core/mod.js";
import { op_body_read_soonest } from "ext:core/ops";
import { subrequest } from "ext:io/subrequest.js";

/** @import { Target } from "ext:core/ops" */
/** @typedef {Awaited<ReturnType<typeof subrequest>>} Answer */

/**
 * @param {Target} target
 * @param {object} operation
 * @param {import("ext:workers/body.js").Outgoing} [value]
 */
export function send(target, operation, value) {
  const json = JSON.stringify(operation);
  if (value === undefined) return subrequest(target, "POST", "/", "", json, null);
  const ascii = json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return subrequest(target, "POST", "/", `operation\n${ascii}\n`, value, null);
}

/**
 * @param {Answer} answer
 * @param {string} name
 */
export function headerIn({ lines }, name) {
  const all = lines.split("\n");
  for (let i = 0; i < all.length; i += 2) if (all[i] === name) return all[i + 1];
  return "null";
}

/** @param {Answer} answer */
export function bytesIn({ body }) {
  return body ? op_body_read_soonest(body) : new Uint8Array(0);
}

/** @param {Answer} answer */
export async function textIn(answer) {
  return decode(await bytesIn(answer));
}

/**
 * Unlike a Response, a store keeps a byte order mark.
 * @param {Uint8Array} bytes
 */
export function decode(bytes) {
  const isMarked = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf;
  return (isMarked ? "\ufeff" : "") + core.decode(bytes);
}

/**
 * Any value as text that has a UTF-8 form.
 * @param {unknown} value
 */
export function textOf(value) {
  return `${value}`.toWellFormed();
}

/**
 * An optional object of options. Anything else in its place would be taken for no options at all.
 * @template T
 * @param {T} value
 * @param {string} name
 * @returns {Partial<NonNullable<T>>}
 */
export function optionsOf(value, name = "The options") {
  if (value === undefined || value === null) return {};
  if (typeof value !== "object") throw new TypeError(`${name} must be an object, and not a ${typeof value}.`);
  return value;
}

/**
 * An argument that is left out would be taken for the text "undefined", or for an empty value.
 * @param {IArguments} given
 * @param {string[]} names
 */
export function expectArguments(given, ...names) {
  if (given.length < names.length) throw new TypeError(`The ${names[given.length]} is missing.`);
}

/**
 * An optional number, cut to a whole one.
 * @param {unknown} value
 * @param {string} name
 */
export function integerOf(value, name) {
  if (value === undefined) return undefined;
  const integer = Math.trunc(Number(value));
  if (!(Math.abs(integer) < 2 ** 31)) throw new TypeError(`${name} must be an integer of up to 32 bits.`);
  return integer;
}
