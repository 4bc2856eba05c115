// `fetch`, to the network or through a service binding.

import { op_body_close } from "ext:core/ops";
import { URL } from "ext:web/url.js";
import { subrequest, throwIfFailed } from "ext:io/subrequest.js";
import { isReplayable, takeBody } from "ext:workers/body.js";
import { has } from "ext:workers/compatibility.js";
import { Headers, headersFromLines, headersToLines } from "ext:workers/headers.js";
import { lazily } from "ext:workers/lazy.js";
import { Request, signalOf } from "ext:workers/request.js";
import { Response, responseFromRust } from "ext:workers/response.js";

/** @type {() => typeof import("ext:io/websocket.js")} */
const websocket = lazily("ext:io/websocket.js");

const REDIRECTS = [301, 302, 303, 307, 308];
const MOST_REDIRECTS = 20;

/** The options in `cf` that ask for another response, and not just a quicker one. */
const UNSUPPORTED_OPTIONS = ["image", "resolveOverride"];

/**
 * @param {unknown} input
 * @param {unknown} [init]
 */
export function fetch(input, init) {
  return fetchFrom(has("global_fetch_strictly_public") ? "public" : "network", input, init);
}

/**
 * @param {import("ext:core/ops").Target} target
 * @param {any} input
 * @param {any} init
 */
function requestFor(target, input, init) {
  if (typeof target === "object" && "object" in target && !has("durable_object_fetch_requires_full_url")) {
    const url = new URL(input instanceof Request ? input.url : input, "https://fake-host/");
    return new Request(url, input instanceof Request ? new Request(input, init) : init);
  }
  return new Request(input, init);
}

/** @param {string} text */
function urlOf(text) {
  if (!has("fetch_standard_url") && !text.startsWith("data:")) lazily("ext:legacy/url.js")().checkAbsolute(text);
  return new URL(has("fetch_refuses_unknown_protocols") ? text : text.replace(/^(?!https:)[^:/]+:\/\//i, "http://"));
}

/**
 * @param {import("ext:core/ops").Target} target
 * @param {any} input
 * @param {any} [init]
 * @param {typeof subrequest} [send]
 * @returns {Promise<Response>}
 */
export async function fetchFrom(target, input, init, send = subrequest) {
  const request = requestFor(target, input, init);
  const unsupported = typeof target === "string" && UNSUPPORTED_OPTIONS.find((name) => Object(request.cf)[name]);
  if (unsupported) throw new TypeError(`fetch() does not support cf.${unsupported}.`);
  const signal = signalOf(request);
  signal?.throwIfAborted();
  let { method } = request;
  let url = urlOf(request.url);
  if (url.protocol === "data:") return dataResponse(url);

  const headers = new Headers(request.headers);
  for (const name of request.cache ? ["cache-control", "pragma"] : []) {
    if (!headers.has(name)) headers.set(name, "no-cache");
  }
  const replayable = isReplayable(request);
  let body = takeBody(request);

  for (let redirects = 0; ; redirects++) {
    if (url.protocol !== "http:" && url.protocol !== "https:") throw new TypeError(`Fetch API cannot load: ${url}`);
    url.hash = url.username = url.password = "";
    const answer = await send(target, method, url.href, headersToLines(headers), body, signal);
    if (typeof target === "object") await throwIfFailed(answer);
    const { status } = answer;
    const follows = request.redirect !== "manual" && REDIRECTS.includes(status);
    const location = follows ? headersFromLines(answer.lines).get("location") : null;
    if (location === null) {
      const webSocket = answer.channel ? websocket().socketOf(answer.channel) : null;
      const encodeBody = init?.encodeResponseBody;
      return responseFromRust({ ...answer, url: url.href, redirected: redirects > 0, webSocket, encodeBody, signal });
    }

    if (answer.body) op_body_close(answer.body);
    if (request.redirect === "error") throw new TypeError(`The request was redirected, to ${location}`);
    if (redirects === MOST_REDIRECTS) throw new TypeError(`Too many redirects. The last was to ${location}`);
    if (status === 303 ? method !== "HEAD" : status < 303 && method === "POST") {
      method = "GET";
      body = null;
    } else if (body !== null && !replayable) {
      throw new TypeError("A redirect asks for the request's body again, but a stream can be sent only once.");
    }
    const next = new URL(location, url.href);
    if (next.origin !== url.origin && has("strip_authorization_on_cross_origin_redirect")) {
      headers.delete("authorization");
    }
    url = next;
  }
}

/** @param {URL} url */
function dataResponse(url) {
  const parts = /^data:([^,]*?)(; *base64)?,([^#]*)/i.exec(url.href);
  if (!parts) throw new TypeError("Invalid data URL.");
  const [, type, base64, escaped] = parts;
  const text = escaped.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(parseInt(hex, 16)));
  const bytes = Uint8Array.from(base64 ? atob(text) : text, (character) => character.charCodeAt(0));
  return new Response(bytes, { headers: { "content-type": type || "text/plain;charset=US-ASCII" } });
}
