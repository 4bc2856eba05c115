// Headers, as Workers have them: values may be any Unicode, and Set-Cookie is never merged.

/** @typedef {Iterable<Iterable<string>> | Record<string, string>} HeadersInit */

export const TOKEN = /^[!#$%&'*+.^_`|~0-9a-z-]+$/i;
const PADDING = /^[\t\n\r ]+|[\t\n\r ]+$/g;

/** @param {unknown} name */
function checkedName(name) {
  const text = `${name}`;
  if (!TOKEN.test(text)) throw new TypeError(`Invalid header name: ${JSON.stringify(text)}.`);
  return text.toLowerCase();
}

/** @param {unknown} value */
function checkedValue(value) {
  const text = `${value}`.replace(PADDING, "");
  if (text.includes("\n") || text.includes("\r") || text.includes("\0")) throw new TypeError("Invalid header value.");
  return text;
}

/**
 * Headers that cannot be changed, from the form in which they cross from Rust.
 * @type {(lines: string) => Headers}
 */
export let headersFromLines;

/** @type {(headers: Headers) => string} */
export let headersToLines;

export class Headers {
  /** @type {[name: string, value: string][]} */
  #list = [];
  #immutable = false;

  static {
    headersFromLines = (text) => {
      const headers = new Headers();
      const lines = text.split("\n");
      for (let i = 0; i + 1 < lines.length; i += 2) headers.#list.push([lines[i], lines[i + 1]]);
      headers.#immutable = true;
      return headers;
    };
    headersToLines = (headers) => {
      let lines = "";
      for (const [name, value] of headers.#list) lines += `${name}\n${value}\n`;
      return lines;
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
        this.#list.push([checkedName(pair[0]), checkedValue(pair[1])]);
      }
    } else {
      for (const name of Object.keys(init)) this.#list.push([checkedName(name), checkedValue(init[name])]);
    }
  }

  /** @param {string} name */
  #values(name) {
    const values = [];
    for (const entry of this.#list) if (entry[0] === name) values.push(entry[1]);
    return values;
  }

  #checkMutable() {
    if (this.#immutable) throw new TypeError("Can't modify immutable headers.");
  }

  /** @param {string} name */
  get(name) {
    const values = this.#values(checkedName(name));
    return values.length === 0 ? null : values.join(", ");
  }

  /** @param {string} name */
  has(name) {
    return this.#values(checkedName(name)).length > 0;
  }

  getSetCookie() {
    return this.#values("set-cookie");
  }

  /** @param {string} name */
  getAll(name) {
    if (checkedName(name) !== "set-cookie") throw new TypeError("getAll() can only be used with Set-Cookie.");
    return this.getSetCookie();
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  append(name, value) {
    this.#checkMutable();
    this.#list.push([checkedName(name), checkedValue(value)]);
  }

  /**
   * @param {string} name
   * @param {string} value
   */
  set(name, value) {
    const checked = checkedValue(value);
    this.delete(name);
    this.#list.push([checkedName(name), checked]);
  }

  /** @param {string} name */
  delete(name) {
    this.#checkMutable();
    const unwanted = checkedName(name);
    this.#list = this.#list.filter((entry) => entry[0] !== unwanted);
  }

  /** @returns {IteratorObject<[string, string]>} Sorted by name, with repeats joined. */
  entries() {
    /** @type {[string, string][]} */
    const entries = [];
    for (const [name, value] of this.#list.toSorted(([a], [b]) => (a < b ? -1 : Number(a > b)))) {
      const last = entries.at(-1);
      if (last?.[0] === name && name !== "set-cookie") last[1] += `, ${value}`;
      else entries.push([name, value]);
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
