// URLSearchParams, and the encoding application/x-www-form-urlencoded.

import { core } from "ext:core/mod.js";

/** @typedef {[name: string, value: string]} Pair */

/** @param {unknown} value */
const textOf = (value) => `${value}`.toWellFormed();

/** Bytes that are no UTF-8 become U+FFFD. The space keeps a byte order mark from being taken for one. @param {string} run */
const unescapeRun = (run) => core.decode(Uint8Array.fromHex(`20${run.replaceAll("%", "")}`)).slice(1);

/** @param {string} text */
const decode = (text) => (/[+%]/.test(text) ? text.replaceAll("+", " ").replace(/(%[\da-f]{2})+/gi, unescapeRun) : text);

/** @param {string} match */
const escapeMore = (match) => (match === "%20" ? "+" : `%${match.charCodeAt(0).toString(16).toUpperCase()}`);

/** @param {string} text */
const encode = (text) => encodeURIComponent(text).replace(/%20|[!'()~]/g, escapeMore);

/**
 * @param {string} query
 * @returns {Pair[]}
 */
function parse(query) {
  const items = (query[0] === "?" ? query.slice(1) : query).split("&").filter(Boolean);
  return items.map((item) => {
    const at = item.indexOf("=");
    return at < 0 ? [decode(item), ""] : [decode(item.slice(0, at)), decode(item.slice(at + 1))];
  });
}

/**
 * @param {any} init
 * @returns {Pair[]}
 */
function pairsOf(init) {
  if (Object(init) !== init) return parse(textOf(init));
  if (init[Symbol.iterator] === undefined) return [...new Map(Object.keys(init).map((name) => [textOf(name), textOf(init[name])]))];
  return Array.from(init, (/** @type {any} */ entry) => {
    const pair = Object(entry) === entry ? [...entry] : [];
    if (pair.length !== 2) throw new TypeError("Each parameter must be a pair of a name and a value.");
    return [textOf(pair[0]), textOf(pair[1])];
  });
}

/**
 * Has each change told to the URL that owns the parameters.
 * @type {(params: URLSearchParams, tell: (query: string) => void) => URLSearchParams}
 */
export let follow;

/** @type {(params: URLSearchParams, query: string) => void} */
export let reread;

export class URLSearchParams {
  #pairs;
  /** @type {((query: string) => void) | undefined} */
  #tell;

  static {
    follow = (params, tell) => ((params.#tell = tell), params);
    reread = (params, query) => void (params.#pairs = parse(query));
  }

  /** @param {unknown} [init] */
  constructor(init = "") {
    this.#pairs = pairsOf(init);
  }

  /** @param {Pair[]} pairs */
  #change(pairs) {
    this.#pairs = pairs;
    this.#tell?.(this.#text());
  }

  #text() {
    return this.#pairs.map(([name, value]) => `${encode(name)}=${encode(value)}`).join("&");
  }

  /** @type {(name: unknown, value?: unknown) => (pair: Pair) => boolean} */
  #matcher(name, value) {
    const [wanted, wantedValue] = [textOf(name), value === undefined ? undefined : textOf(value)];
    return (pair) => pair[0] === wanted && pair[1] === (wantedValue ?? pair[1]);
  }

  get size() {
    return this.#pairs.length;
  }

  /** @type {(name: string, value: string) => void} */
  append(name, value) {
    this.#pairs.push([textOf(name), textOf(value)]);
    this.#change(this.#pairs);
  }

  /** @type {(name: string, value?: string) => void} */
  delete(name, value = undefined) {
    const matches = this.#matcher(name, value);
    this.#change(this.#pairs.filter((pair) => !matches(pair)));
  }

  /** @param {string} name */
  get(name) {
    return this.#pairs.find(this.#matcher(name))?.[1] ?? null;
  }

  /** @param {string} name */
  getAll(name) {
    return this.#pairs.filter(this.#matcher(name)).map((pair) => pair[1]);
  }

  /** @type {(name: string, value?: string) => boolean} */
  has(name, value = undefined) {
    return this.#pairs.some(this.#matcher(name, value));
  }

  /** @type {(name: string, value: string) => void} */
  set(name, value) {
    const matches = this.#matcher(name);
    const [first, others] = [this.#pairs.findIndex(matches), this.#pairs.filter((pair) => !matches(pair))];
    this.#change(others.toSpliced(first < 0 ? others.length : first, 0, [textOf(name), textOf(value)]));
  }

  sort() {
    this.#change(this.#pairs.toSorted(([a], [b]) => (a < b ? -1 : Number(a > b))));
  }

  /** @returns {Generator<Pair>} It sees the changes that are made meanwhile. */
  *entries() {
    for (let at = 0; at < this.#pairs.length; at++) yield [...this.#pairs[at]];
  }

  keys() {
    return this.entries().map(([name]) => name);
  }

  values() {
    return this.entries().map(([, value]) => value);
  }

  /** @type {(callback: (value: string, name: string, params: URLSearchParams) => void, thisArg?: unknown) => void} */
  forEach(callback, thisArg = undefined) {
    for (const [name, value] of this.entries()) callback.call(thisArg, value, name, this);
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return this.#text();
  }
}
