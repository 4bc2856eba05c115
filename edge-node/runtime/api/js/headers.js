// Headers, as Workers have them: values may be any Unicode, and Set-Cookie is never merged.

import { has } from "ext:workers/compatibility.js";

/** @typedef {Iterable<Iterable<string>> | Record<string, string>} HeadersInit */

export const TOKEN = /^[!#$%&'*+.^_`|~0-9a-z-]+$/i;
const PADDING = /^[\t\n\r ]+|[\t\n\r ]+$/g;
const SUSPECT = /^[\t ]|[\0\n\r]|[\t ]$/;

/** @type {Map<string, string>} Names that have been checked, and their lower case. A Worker uses few, again and again. */
const knownNames = new Map();
const MOST_KNOWN_NAMES = 256;

/** @param {unknown} name */
function checkedName(name) {
  const text = `${name}`;
  let lower = knownNames.get(text);
  if (lower !== undefined) return lower;
  if (!TOKEN.test(text)) throw new TypeError(`Invalid header name: ${JSON.stringify(text)}.`);
  lower = text.toLowerCase();
  if (knownNames.size < MOST_KNOWN_NAMES) knownNames.set(text, lower);
  return lower;
}

/** @param {unknown} value */
function checkedValue(value) {
  const text = `${value}`;
  if (!SUSPECT.test(text)) return text;
  const trimmed = text.replace(PADDING, "");
  if (SUSPECT.test(trimmed)) throw new TypeError("Invalid header value.");
  return trimmed;
}

/**
 * Headers that cannot be changed, from the form in which they cross from Rust.
 * @type {(lines: string) => Headers}
 */
export let headersFromLines;

/** @type {(headers: Headers) => string} */
export let headersToLines;

/**
 * A copy that is immutable if the original is.
 * @type {(headers: Headers) => Headers}
 */
export let cloneHeaders;

/** @type {(headers: Headers, lowerCaseName: string) => string | null} */
export let knownHeader;

/** @type {(headers: Headers, type: string | undefined) => Headers} */
export let implyContentType;

export class Headers {
  /** @type {string[]} Each name in lower case, then its value. */
  #list = [];
  #immutable = false;

  static {
    headersFromLines = (text) => {
      const headers = new Headers();
      headers.#list = text.split("\n");
      headers.#list.pop();
      headers.#immutable = true;
      return headers;
    };
    headersToLines = (headers) => {
      let lines = "";
      for (const item of headers.#list) lines += `${item}\n`;
      return lines;
    };
    cloneHeaders = (headers) => {
      const copy = new Headers(headers);
      copy.#immutable = headers.#immutable;
      return copy;
    };
    knownHeader = (headers, name) => headers.#get(name);
    implyContentType = (headers, type) => {
      if (type && headers.#find("content-type", 0) < 0) headers.#list.push("content-type", type);
      return headers;
    };
  }

  /** @param {HeadersInit} [init] */
  constructor(init) {
    if (init === undefined) return;
    if (typeof init !== "object" || init === null) throw new TypeError("Headers need an object or a list of pairs.");
    if (#list in init) {
      this.#list = init.#list.slice();
    } else if (Symbol.iterator in init) {
      for (const entry of init) {
        const pair = typeof entry === "string" ? [] : [...entry];
        if (pair.length !== 2) throw new TypeError("Each header must be a pair of a name and a value.");
        this.#list.push(checkedName(pair[0]), checkedValue(pair[1]));
      }
    } else {
      for (const name of Object.keys(init)) this.#list.push(checkedName(name), checkedValue(init[name]));
    }
  }

  /**
   * @param {string} name
   * @param {number} from
   */
  #find(name, from) {
    const list = this.#list;
    for (let i = from; i < list.length; i += 2) if (list[i] === name) return i;
    return -1;
  }

  /** @param {string} name */
  #get(name) {
    let joined = null;
    for (let i = this.#find(name, 0); i >= 0; i = this.#find(name, i + 2)) {
      joined = joined === null ? this.#list[i + 1] : `${joined}, ${this.#list[i + 1]}`;
    }
    return joined;
  }

  /**
   * @param {string} name
   * @param {number} from
   */
  #remove(name, from) {
    for (let i = this.#find(name, from); i >= 0; i = this.#find(name, i)) this.#list.splice(i, 2);
  }

  #cookies() {
    return this.#list.filter((_, i, list) => i % 2 === 1 && list[i - 1] === "set-cookie");
  }

  #checkMutable() {
    if (this.#immutable) throw new TypeError("Can't modify immutable headers.");
  }

  /** @param {string} name */
  get(name) {
    return this.#get(checkedName(name));
  }

  /** @param {string} name */
  has(name) {
    return this.#find(checkedName(name), 0) >= 0;
  }

  getSetCookie() {
    return this.#cookies();
  }

  /** @param {string} name */
  getAll(name) {
    if (checkedName(name) !== "set-cookie") throw new TypeError("getAll() can only be used with Set-Cookie.");
    return this.#cookies();
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  append(name, value) {
    this.#checkMutable();
    this.#list.push(checkedName(name), checkedValue(value));
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  set(name, value) {
    this.#checkMutable();
    const lower = checkedName(name);
    const checked = checkedValue(value);
    const first = this.#find(lower, 0);
    if (first < 0) {
      this.#list.push(lower, checked);
    } else {
      this.#list[first + 1] = checked;
      this.#remove(lower, first + 2);
    }
  }

  /** @param {string} name */
  delete(name) {
    this.#checkMutable();
    this.#remove(checkedName(name), 0);
  }

  /** @returns {IteratorObject<[string, string]>} Sorted by name, with repeats joined. */
  entries() {
    /** @type {[string, string][]} */
    const pairs = [];
    for (let i = 0; i < this.#list.length; i += 2) pairs.push([this.#list[i], this.#list[i + 1]]);
    pairs.sort((a, b) => (a[0] < b[0] ? -1 : Number(a[0] > b[0])));
    /** @type {[string, string][]} */
    const entries = [];
    for (const pair of pairs) {
      const last = entries.at(-1);
      const staysApart = pair[0] === "set-cookie" && has("http_headers_getsetcookie");
      if (last?.[0] === pair[0] && !staysApart) last[1] += `, ${pair[1]}`;
      else entries.push(pair);
    }
    return entries.values();
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  /**
   * @param {(value: string, name: string, headers: Headers) => void} callback
   * @param {unknown} [thisArg]
   */
  forEach(callback, thisArg) {
    for (const [name, value] of this.entries()) callback.call(thisArg, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  get [Symbol.toStringTag]() {
    return "Headers";
  }
}
