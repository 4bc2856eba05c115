// Sets up a Worker's global scope. This runs once, at build time; isolates start from its result.

import { core } from "ext:core/mod.js";
import { URL, URLSearchParams } from "ext:deno_web/00_url.js";
import { DOMException } from "ext:deno_web/01_dom_exception.js";
import { TextDecoder, TextEncoder } from "ext:deno_web/08_text_encoding.js";
import { console } from "ext:web/console.js";
import { Headers } from "ext:workers/headers.js";
import { base64, files, streams } from "ext:workers/lazy.js";
import { Request } from "ext:workers/request.js";
import { Response } from "ext:workers/response.js";

/**
 * @param {string} name
 * @param {unknown} value
 */
function define(name, value) {
  Object.defineProperty(globalThis, name, { value, writable: true, configurable: true, enumerable: false });
  return value;
}

/**
 * @param {() => Record<string, unknown>} load
 * @param {string[]} names
 */
function defineLazily(load, names) {
  for (const name of names) {
    Object.defineProperty(globalThis, name, {
      get: () => define(name, load()[name]),
      set(value) {
        define(name, value);
      },
      configurable: true,
    });
  }
}

const globals = {
  console,
  DOMException,
  Headers,
  navigator: { userAgent: "Cloudflare-Workers" },
  Request,
  Response,
  self: globalThis,
  TextDecoder,
  TextEncoder,
  URL,
  URLSearchParams,
};
for (const [name, value] of Object.entries(globals)) define(name, value);
defineLazily(base64, ["atob", "btoa"]);
defineLazily(files, ["Blob", "File"]);
defineLazily(streams, ["ReadableStream", "TransformStream", "WritableStream"]);

core.registerErrorBuilder(
  "DOMExceptionInvalidCharacterError",
  (/** @type {string} */ message) => new DOMException(message, "InvalidCharacterError"),
);

