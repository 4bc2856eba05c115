// The web's globals. Those that few requests need are compiled when the Worker first names them.

import { core, primordials } from "ext:core/mod.js";
import { URLSearchParams } from "ext:web/search_params.js";
import { URL } from "ext:web/url.js";
import { DOMException } from "ext:deno_web/01_dom_exception.js";
import { TextDecoder, TextDecoderStream, TextEncoder, TextEncoderStream } from "ext:deno_web/08_text_encoding.js";
import { report, showAs } from "ext:web/report.js";
import { clearTimeout, scheduler, setInterval, setTimeout } from "ext:web/timers.js";
import { Body } from "ext:workers/body.js";
import { Headers } from "ext:workers/headers.js";
import { define, defineLazily } from "ext:workers/lazy.js";
import { Request } from "ext:workers/request.js";
import { Response } from "ext:workers/response.js";

const globals = {
  Body,
  clearInterval: clearTimeout,
  clearTimeout,
  DOMException,
  Headers,
  navigator: {
    userAgent: "Cloudflare-Workers",
    hardwareConcurrency: 1,
    language: "en",
    languages: ["en"],
    platform: "",
  },
  queueMicrotask: primordials.queueMicrotask,
  reportError: report,
  Request,
  Response,
  scheduler,
  setInterval,
  setTimeout,
  TextDecoder,
  TextDecoderStream,
  TextEncoder,
  TextEncoderStream,
  URL,
  URLSearchParams,
};
for (const [name, value] of Object.entries(globals)) define(name, value);

defineLazily("ext:deno_web/01_urlpattern.js", ["URLPattern"]);
defineLazily("ext:deno_web/05_base64.js", ["atob", "btoa"]);
defineLazily("ext:web/blob.js", ["Blob", "File"]);
defineLazily("ext:web/clone.js", ["structuredClone"]);
defineLazily("ext:web/compression.js", ["CompressionStream", "DecompressionStream"]);
defineLazily("ext:web/console.js", ["console"]);
defineLazily("ext:web/crypto/crypto.js", ["crypto", "Crypto"]);
defineLazily("ext:web/crypto/key.js", ["CryptoKey"]);
defineLazily("ext:web/crypto/subtle.js", ["SubtleCrypto"]);
defineLazily("ext:web/event_source.js", ["EventSource"]);
defineLazily("ext:web/events.js", [
  "AbortController",
  "AbortSignal",
  "CloseEvent",
  "CustomEvent",
  "ErrorEvent",
  "Event",
  "EventTarget",
  "MessageEvent",
  "PromiseRejectionEvent",
]);
defineLazily("ext:web/form_data.js", ["FormData"]);
defineLazily("ext:web/identity_stream.js", ["FixedLengthStream", "IdentityTransformStream"]);
defineLazily("ext:web/message_channel.js", ["MessageChannel", "MessagePort"]);
defineLazily("ext:web/performance.js", ["performance", "Performance", "PerformanceEntry"]);
defineLazily("ext:web/rewriter.js", ["HTMLRewriter"]);
defineLazily("ext:web/streams.js", [
  "ByteLengthQueuingStrategy",
  "CountQueuingStrategy",
  "ReadableByteStreamController",
  "ReadableStream",
  "ReadableStreamBYOBReader",
  "ReadableStreamBYOBRequest",
  "ReadableStreamDefaultController",
  "ReadableStreamDefaultReader",
  "TransformStream",
  "TransformStreamDefaultController",
  "WritableStream",
  "WritableStreamDefaultController",
  "WritableStreamDefaultWriter",
]);

for (const type of [URL, URLSearchParams]) {
  Object.defineProperty(type.prototype, Symbol.toStringTag, { value: type.name, configurable: true });
  // As Web IDL has it. Code copies a URL with `for...in`.
  for (const name of Object.getOwnPropertyNames(type.prototype)) Object.defineProperty(type.prototype, name, { enumerable: name !== "constructor" });
}

showAs(URL, ({ href, origin, pathname, searchParams, hash }) => ({ href, origin, pathname, searchParams, hash }));
showAs(URLSearchParams, (params) => [...params]);
showAs(Headers, (headers) => Object.fromEntries(headers));
showAs(Request, ({ method, url, headers, bodyUsed }) => ({ method, url, headers, bodyUsed }));
showAs(Response, ({ status, statusText, headers, bodyUsed }) => ({ status, statusText, headers, bodyUsed }));

core.registerErrorBuilder(
  "DOMExceptionInvalidCharacterError",
  (/** @type {string} */ message) => new DOMException(message, "InvalidCharacterError"),
);
