// URL. ada parses it (src/web/url.rs). This keeps its text and the places of its parts, so a getter is one slice.

import { op_ada_parse, op_ada_set } from "ext:core/ops";
import { follow, reread, URLSearchParams } from "ext:web/search_params.js";

const ABSENT = 0xffffffff;
const HAS_ORIGIN = /^(https?|wss?|ftp):$/;

/** Where the ops leave the places of the last URL. */
const places = new Uint32Array(8);

/**
 * @param {IArguments} given A URL, and perhaps its base.
 * @returns {string | null} Null if it is no URL.
 */
function parse(given) {
  if (given.length === 0) throw new TypeError("The URL is missing.");
  const text = `${given[0]}`;
  const href = op_ada_parse(text, given[1] === undefined ? null : `${given[1]}`, places);
  return href === true ? text : href;
}

export class URL {
  #href = "";
  #protocolEnd = 0;
  #usernameEnd = 0;
  #hostStart = 0;
  #hostEnd = 0;
  #pathStart = 0;
  #searchStart = 0;
  #hashStart = 0;
  /** @type {URLSearchParams | undefined} */
  #params;

  /**
   * @param {unknown} _url
   * @param {unknown} [_base]
   */
  constructor(_url, _base = undefined) {
    this.#become(parse(arguments));
  }

  /** @type {(url: unknown, base?: unknown) => boolean} */
  static canParse(_url, _base = undefined) {
    return parse(arguments) !== null;
  }

  /** @type {(url: unknown, base?: unknown) => URL | null} */
  static parse(_url, _base = undefined) {
    const href = parse(arguments);
    return href === null ? null : new URL(href);
  }

  /** @param {string | null} href */
  #become(href) {
    if (href === null) throw new TypeError("Invalid URL string.");
    this.#href = href;
    this.#protocolEnd = places[0];
    this.#usernameEnd = places[1];
    this.#hostStart = places[2];
    this.#hostEnd = places[3];
    this.#pathStart = places[5];
    this.#hashStart = places[7] === ABSENT ? href.length : places[7];
    this.#searchStart = places[6] === ABSENT ? this.#hashStart : places[6];
  }

  /**
   * @param {string} part
   * @param {unknown} value
   */
  #set(part, value) {
    const href = op_ada_set(this.#href, part, `${value}`, places);
    if (href !== true) this.#become(href);
  }

  /** @param {number} end */
  #hostUntil(end) {
    const start = this.#hostStart + Number(this.#href[this.#hostStart] === "@");
    return start < this.#hostEnd ? this.#href.slice(start, end) : "";
  }

  #search() {
    return this.#hashStart - this.#searchStart > 1 ? this.#href.slice(this.#searchStart, this.#hashStart) : "";
  }

  get href() {
    return this.#href;
  }

  set href(_text) {
    this.#become(parse(arguments));
    if (this.#params) reread(this.#params, this.#search());
  }

  /** @returns {string} */
  get origin() {
    const { protocol } = this;
    if (HAS_ORIGIN.test(protocol)) return `${protocol}//${this.host}`;
    const inner = protocol === "blob:" ? URL.parse(this.pathname) : null;
    return inner && /^https?:$/.test(inner.protocol) ? inner.origin : "null";
  }

  get protocol() {
    return this.#href.slice(0, this.#protocolEnd);
  }

  set protocol(value) {
    this.#set("protocol", value);
  }

  get username() {
    return this.#href.slice(this.#protocolEnd + "//".length, this.#usernameEnd);
  }

  set username(value) {
    this.#set("username", value);
  }

  get password() {
    return this.#href.slice(this.#usernameEnd + ":".length, this.#hostStart);
  }

  set password(value) {
    this.#set("password", value);
  }

  get host() {
    return this.#hostUntil(this.#pathStart);
  }

  set host(value) {
    this.#set("host", value);
  }

  get hostname() {
    return this.#hostUntil(this.#hostEnd);
  }

  set hostname(value) {
    this.#set("hostname", value);
  }

  get port() {
    return this.host.slice(this.hostname.length + ":".length);
  }

  set port(value) {
    this.#set("port", value);
  }

  get pathname() {
    return this.#href.slice(this.#pathStart, this.#searchStart);
  }

  set pathname(value) {
    this.#set("pathname", value);
  }

  get search() {
    return this.#search();
  }

  set search(value) {
    this.#set("search", value);
    if (this.#params) reread(this.#params, this.#search());
  }

  get searchParams() {
    return (this.#params ??= follow(new URLSearchParams(this.#search()), (text) => this.#set("search", text)));
  }

  get hash() {
    return this.#href.length - this.#hashStart > 1 ? this.#href.slice(this.#hashStart) : "";
  }

  set hash(value) {
    this.#set("hash", value);
  }

  toString() {
    return this.#href;
  }

  toJSON() {
    return this.#href;
  }
}
