// FormData. form_encoding.js writes it as a body, and reads it from one.

import { Blob, File } from "ext:web/blob.js";
import { loaded } from "ext:workers/lazy.js";

/** @typedef {[name: string, value: string | File]} Entry */

/**
 * @param {unknown} name
 * @param {unknown} value
 * @param {string | undefined} filename
 * @returns {Entry}
 */
function entryOf(name, value, filename) {
  if (!(value instanceof Blob)) return [`${name}`, `${value}`];
  if (value instanceof File && filename === undefined) return [`${name}`, value];
  const lastModified = value instanceof File ? value.lastModified : undefined;
  return [`${name}`, new File([value], filename ?? `${name}`, { type: value.type, lastModified })];
}

export class FormData {
  /** @type {Entry[]} */
  #entries = [];

  /**
   * @param {string} name
   * @param {unknown} value
   * @param {string} [filename]
   */
  append(name, value, filename) {
    this.#entries.push(entryOf(name, value, filename));
  }

  /**
   * @param {string} name
   * @param {unknown} value
   * @param {string} [filename]
   */
  set(name, value, filename) {
    const entry = entryOf(name, value, filename);
    const first = this.#entries.findIndex(([other]) => other === entry[0]);
    this.delete(entry[0]);
    this.#entries.splice(first < 0 ? this.#entries.length : first, 0, entry);
  }

  /** @param {string} name */
  delete(name) {
    this.#entries = this.#entries.filter(([other]) => other !== `${name}`);
  }

  /** @param {string} name */
  get(name) {
    return this.#entries.find(([other]) => other === `${name}`)?.[1] ?? null;
  }

  /** @param {string} name */
  getAll(name) {
    return this.#entries.filter(([other]) => other === `${name}`).map(([, value]) => value);
  }

  /** @param {string} name */
  has(name) {
    return this.#entries.some(([other]) => other === `${name}`);
  }

  /** @returns {Generator<Entry>} */
  *entries() {
    for (let i = 0; i < this.#entries.length; i++) yield [...this.#entries[i]];
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  /**
   * @param {(value: string | File, name: string, form: FormData) => void} callback
   * @param {unknown} [thisArg]
   */
  forEach(callback, thisArg) {
    for (const [name, value] of this.entries()) callback.call(thisArg, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  get [Symbol.toStringTag]() {
    return "FormData";
  }
}

loaded.FormData = FormData;
