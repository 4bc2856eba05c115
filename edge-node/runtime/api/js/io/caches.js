// The Cache API. Each call is a subrequest, in the form that the edge-cache crate describes.

import { URL } from "ext:web/url.js";
import { subrequest } from "ext:io/subrequest.js";
import { headersToLines } from "ext:workers/headers.js";
import { Request } from "ext:workers/request.js";
import { Response, responseFromRust, takeResponseBody } from "ext:workers/response.js";

/** @typedef {{ ignoreMethod?: boolean }} QueryOptions */

/** Only this module may make a cache. */
const PERMIT = Symbol();

/**
 * @param {string} prefix
 * @param {Request | Response} message
 */
function prefixed(prefix, message) {
  return headersToLines(message.headers).replace(/[^\n]*\n[^\n]*\n/g, `${prefix}$&`);
}

/** @param {any} key */
function requestOf(key) {
  return key instanceof Request ? key : new Request(key);
}

export class Cache {
  #target;

  /**
   * @param {symbol} permit
   * @param {string} [name]
   */
  constructor(permit, name) {
    if (permit !== PERMIT) throw new TypeError("Illegal constructor");
    this.#target = { cache: { name } };
  }

  /**
   * @param {string} method
   * @param {Request} request
   * @param {Response} [response]
   */
  #call(method, request, response) {
    const url = new URL(request.url);
    if (url.protocol !== "http:" && url.protocol !== "https:") throw new TypeError("A cache's keys are HTTP URLs.");
    url.hash = "";
    let lines = prefixed("request-", request);
    if (response) lines += `status\n${response.status}\n${prefixed("response-", response)}`;
    return subrequest(this.#target, method, url.href, lines, response ? takeResponseBody(response) : null, null);
  }

  /**
   * @param {Request | URL | string} key
   * @param {QueryOptions} [options]
   */
  async match(key, options) {
    const request = requestOf(key);
    if (request.method !== "GET" && !options?.ignoreMethod) return undefined;
    const response = responseFromRust(await this.#call("GET", request));
    return response.headers.has("cf-cache-status") ? response : undefined;
  }

  /**
   * @param {Request | URL | string} key
   * @param {Response} response
   */
  async put(key, response) {
    const request = requestOf(key);
    if (!(response instanceof Response)) throw new TypeError("The second argument of put() must be a Response.");
    if (request.method !== "GET") throw new TypeError("Cannot cache response to non-GET request.");
    if (response.webSocket) throw new TypeError("Cannot cache WebSocket upgrade response.");
    if (response.status === 206) throw new TypeError("Cannot cache response to a range request (206 Partial Content).");
    if (response.headers.get("vary")?.includes("*"))
      throw new TypeError("Cannot cache response with 'Vary: *' header.");
    await this.#call("PUT", request, response);
  }

  /**
   * @param {Request | URL | string} key
   * @param {QueryOptions} [options]
   */
  async delete(key, options) {
    const request = requestOf(key);
    if (request.method !== "GET" && !options?.ignoreMethod) return false;
    const { status } = await this.#call("DELETE", request);
    if (status === 502) throw new Error("The server that keeps this key did not answer, so it may still have the entry.");
    return status === 204;
  }

  get [Symbol.toStringTag]() {
    return "Cache";
  }
}

export class CacheStorage {
  #default = new Cache(PERMIT);

  /** @param {symbol} permit */
  constructor(permit) {
    if (permit !== PERMIT) throw new TypeError("Illegal constructor");
  }

  get default() {
    return this.#default;
  }

  /** @param {string} name */
  async open(name) {
    if (`${name}`.length > 1024) throw new TypeError("Cache name is too long.");
    return new Cache(PERMIT, `${name}`);
  }

  get [Symbol.toStringTag]() {
    return "CacheStorage";
  }
}

export const caches = new CacheStorage(PERMIT);
