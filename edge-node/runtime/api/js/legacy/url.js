// URLs as workerd parsed them before it followed the standard.

import { URLSearchParams } from "ext:web/search_params.js";
import { URL as StandardURL } from "ext:web/url.js";

const ABSOLUTE = /^[a-z][a-z\d+.-]*:\/\/[^/?#]/i;
const NEEDS_NO_ESCAPE = /[\w.~!$&'()*+,;=:@[\]|^-]/;

/**
 * The old parser wanted `scheme://host`, with nothing before it.
 * @param {string} url
 */
export function checkAbsolute(url) {
  if (!ABSOLUTE.test(url) || !StandardURL.canParse(url) || /[\0\n\r]/.test(url)) {
    throw new TypeError(`Invalid URL: ${url}`);
  }
  return url;
}

/** @param {string} text */
function withFewestEscapes(text) {
  return text.replace(/%[\da-f]{2}/gi, (escape) => {
    const character = String.fromCharCode(parseInt(escape.slice(1), 16));
    return NEEDS_NO_ESCAPE.test(character) ? character : escape.toUpperCase();
  });
}

/** @param {string} path */
const normalPath = (path) => withFewestEscapes(path).replace(/\/+/g, "/");

/** @param {string} search Each pair is written again as a form's. */
function normalQuery(search) {
  const pairs = search.slice(1).split("&").filter(Boolean);
  return pairs.map((pair) => `${new URLSearchParams(`&${pair}`)}`.slice(0, pair.includes("=") ? undefined : -1)).join("&");
}

// @ts-expect-error: the standard's static methods are taken away.
export class URL extends StandardURL {
  static canParse = undefined;
  static parse = undefined;

  /** A URL that was given no path is written with none. */
  #hasPath;

  /**
   * @param {unknown} input
   * @param {unknown} [base]
   */
  constructor(input, base) {
    const text = base === undefined ? checkAbsolute(`${input}`) : `${input}`;
    if (/%(?![\da-f]{2})/i.test(text)) throw new TypeError(`Invalid URL: ${text}`);
    super(text.replaceAll("\\", "%5C"), base === undefined ? undefined : checkAbsolute(`${base}`));
    this.#hasPath = !/^[^/]+\/\/[^/?#]*([?#]|$)/.test(text);
    super.pathname = normalPath(super.pathname);
    super.search = normalQuery(super.search);
    super.hash = withFewestEscapes(super.hash);
  }

  get pathname() {
    return super.pathname;
  }

  set pathname(path) {
    this.#hasPath = true;
    super.pathname = normalPath(`${path}`);
  }

  get href() {
    return this.#hasPath ? super.href : super.href.replace(/(\/\/[^/]*)\//, "$1");
  }

  set href(text) {
    const url = new URL(text);
    this.#hasPath = url.#hasPath;
    super.href = url.href;
  }

  toString() {
    return this.href;
  }

  toJSON() {
    return this.href;
  }
}

/** Makes `has` and `delete` go by the name alone. */
export function ignoreValueArguments() {
  for (const method of /** @type {const} */ (["has", "delete"])) {
    /** @type {(name: string) => any} */
    const standard = URLSearchParams.prototype[method];
    URLSearchParams.prototype[method] = function (name) {
      return standard.call(this, name);
    };
  }
}
