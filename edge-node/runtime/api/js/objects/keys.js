// Key-value storage. It is synchronous underneath, so nothing can come between a call and its answer.

import { core } from "ext:core/mod.js";
import { op_alarm_get, op_alarm_set, op_frozen_now } from "ext:core/ops";
import { op_storage_delete, op_storage_get, op_storage_list, op_storage_put } from "ext:core/ops";
import { op_transaction_begin, op_transaction_end } from "ext:core/ops";
import { fromBytes, toBytes } from "ext:objects/values.js";
import { optionsOf } from "ext:stores/operation.js";

/** @import { Life } from "ext:objects/events.js" */
/**
 * @typedef {object} ListOptions
 * @property {string} [start]
 * @property {string} [startAfter]
 * @property {string} [end]
 * @property {string} [prefix]
 * @property {boolean} [reverse]
 * @property {number} [limit]
 */

/** For a key and its value together, in a class with SQL. */
const LARGEST_ROW = 2_000_000;
/** In a class without. */
const LARGEST_KEY = 2048;
const LARGEST_VALUE = 128 << 10;

/**
 * Undoes the callback's writes if it throws.
 * @template T
 * @param {number} object
 * @param {() => T} callback
 */
export function atomically(object, callback) {
  op_transaction_begin(object);
  let result;
  try {
    result = callback();
  } catch (error) {
    op_transaction_end(object, false);
    throw error;
  }
  op_transaction_end(object, true);
  return result;
}

/**
 * @param {Life} life
 * @param {string} key
 * @param {unknown} value
 */
function encode({ hasSql }, key, value) {
  if (value === undefined) throw new TypeError("put() called with undefined value.");
  const [size, largest] = [core.encode(key).length, hasSql ? LARGEST_ROW : LARGEST_KEY];
  if (size > largest) throw new RangeError(`Keys cannot be larger than ${largest} bytes.`);
  return toBytes(value, hasSql ? LARGEST_ROW - size : LARGEST_VALUE);
}

/** @param {ListOptions} [options] */
function rangeOf({ start, startAfter, end, prefix, reverse, limit } = {}) {
  if (start !== undefined && startAfter !== undefined) {
    throw new TypeError("list() cannot be called with both start and startAfter values.");
  }
  if (limit !== undefined && !(limit >= 1)) throw new TypeError("List limit must be positive.");
  return {
    // The least key that is greater.
    start: startAfter === undefined ? `${start ?? ""}` : `${startAfter}\0`,
    end: end === undefined ? undefined : `${end}`,
    prefix: `${prefix ?? ""}`,
    reverse: Boolean(reverse),
    limit: limit === undefined ? undefined : Math.min(Math.trunc(limit), 0x7fffffff),
  };
}

/** `storage.kv` */
export class SyncKvStorage {
  #life;

  /** @param {Life} life */
  constructor(life) {
    this.#life = life;
  }

  /** @param {string} key */
  get(key) {
    const bytes = op_storage_get(this.#life.object, `${key}`);
    return bytes && fromBytes(bytes);
  }

  /**
   * @param {string} key
   * @param {unknown} value
   */
  put(key, value) {
    op_storage_put(this.#life.object, `${key}`, encode(this.#life, `${key}`, value));
  }

  /** @param {string} key */
  delete(key) {
    return op_storage_delete(this.#life.object, `${key}`);
  }

  /** @param {ListOptions} [options] */
  list(options) {
    const entries = op_storage_list(this.#life.object, rangeOf(optionsOf(options))).values();
    return entries.map(([key, bytes]) => /** @type {[string, unknown]} */ ([key, fromBytes(bytes)]));
  }
}

/** What `storage` and a transaction have in common. Options that would loosen the gates change nothing. */
export class StorageOperations {
  #life;
  #keys;

  /** @param {() => Life} life It throws if the storage may no longer be used. */
  constructor(life) {
    this.#life = life;
    this.#keys = () => new SyncKvStorage(life());
  }

  /** @param {string | string[]} wanted */
  async get(wanted) {
    const keys = this.#keys();
    if (!Array.isArray(wanted)) return keys.get(wanted);
    const sorted = wanted.map((key) => `${key}`).toSorted();
    const found = sorted.map((key) => /** @type {const} */ ([key, keys.get(key)]));
    return new Map(found.filter(([, value]) => value !== undefined));
  }

  /**
   * @param {string | Record<string, unknown>} key
   * @param {unknown} [value]
   */
  async put(key, value) {
    if (typeof key !== "object" || key === null) return this.#keys().put(key, value);
    if (Symbol.iterator in key) throw new TypeError("put() takes a key and a value, or a plain object of entries.");
    const life = this.#life();
    const entries = Object.entries(key).filter((entry) => entry[1] !== undefined);
    const encoded = entries.map((entry) => /** @type {const} */ ([entry[0], encode(life, ...entry)]));
    atomically(life.object, () => encoded.forEach((entry) => op_storage_put(life.object, ...entry)));
  }

  /** @param {string | string[]} unwanted */
  async delete(unwanted) {
    const keys = this.#keys();
    return Array.isArray(unwanted) ? unwanted.filter((key) => keys.delete(key)).length : keys.delete(unwanted);
  }

  /** @param {ListOptions} [options] */
  async list(options) {
    return new Map(this.#keys().list(options));
  }

  async getAlarm() {
    return op_alarm_get(this.#life().object) || null;
  }

  /** @param {number | Date} when */
  async setAlarm(when) {
    const { object, instance } = this.#life();
    const time = when instanceof Date || typeof when === "number" ? Number(when) : NaN;
    if (!Number.isFinite(time) || time <= 0) throw new TypeError("setAlarm() needs a Date or a number, greater than 0.");
    if (instance && typeof instance.alarm !== "function") {
      throw new TypeError("Your Durable Object class must have an alarm() handler in order to call setAlarm()");
    }
    op_alarm_set(object, Math.max(time, op_frozen_now()));
  }

  async deleteAlarm() {
    op_alarm_set(this.#life().object, 0);
  }
}
