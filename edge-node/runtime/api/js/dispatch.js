// What Rust calls: it carries each request to the Worker's handler, and the Response back.

import { core } from "ext:core/mod.js";
import { op_accepted_encodings, op_fail, op_respond } from "ext:core/ops";
import { report } from "ext:web/report.js";
import { has } from "ext:workers/compatibility.js";
import { env, ExecutionContext, passesThrough, variables } from "ext:workers/context.js";
import { listeners, listenersIfUsed } from "ext:workers/globals.js";
import { toRust } from "ext:workers/outgoing.js";
import { incomingRequest } from "ext:workers/request.js";
import { encodingOf, headerLinesOf, Response, takeResponseBody } from "ext:workers/response.js";

/** @typedef {(request: any, context: ExecutionContext, entrypoint?: string, isRpc?: boolean) => unknown} Handler */

const bindings = /** @type {() => any} */ (core.createLazyLoader("ext:io/bindings.js"));
const rpc = /** @type {() => any} */ (core.createLazyLoader("ext:io/rpc.js"));
const exceptions = /** @type {() => any} */ (core.createLazyLoader("ext:io/rpc/thrown.js"));
const negotiation = /** @type {() => any} */ (core.createLazyLoader("ext:workers/negotiation.js"));
const webSockets = /** @type {() => any} */ (core.createLazyLoader("ext:io/websocket.js"));
const work = /** @type {() => any} */ (core.createLazyLoader("ext:work/events.js"));

/** The entrypoint for work with no request. No export has this name. */
export const EVENTS = "edgelab:events";
const HANDLERS = ["fetch", "queue", "scheduled"];

/** What a handler gives to leave the request to the origin. */
const UNANSWERED = Symbol("unanswered");

/** @type {Handler} */
let handle;

/** @type {Record<string, any> | undefined} */
let namespace;

/** @param {string} name */
export const exportNamed = (name) => namespace?.[name];

export const exportNames = () => Object.keys(namespace ?? {}).filter((name) => isEntrypoint(exportNamed(name)));

/**
 * Gives the Worker its bindings, before its top level runs.
 * @param {string} json
 * @param {boolean} asGlobals
 */
export function provide(json, asGlobals) {
  for (const [name, binding] of Object.entries(JSON.parse(json))) {
    const isPlain = binding.kind === "var" || binding.kind === "secret";
    const value = isPlain || binding.kind === "version" ? binding.value : bindings().bindingFor(name, binding);
    if (isPlain && has("nodejs_compat_populate_process_env")) variables.push([name, value]);
    const property = { value, writable: true, enumerable: true, configurable: true };
    Object.defineProperty(env, name, property);
    if (asGlobals) Object.defineProperty(globalThis, name, property);
  }
}

/** @param {any} exported */
function isEntrypoint(exported) {
  if (typeof exported !== "function") return HANDLERS.some((name) => typeof exported?.[name] === "function");
  // Of all functions, only a class has a prototype that cannot be replaced.
  return Object.getOwnPropertyDescriptor(exported, "prototype")?.writable === false || "fetch" in (exported.prototype ?? {});
}

/**
 * @param {Record<string, any>} exports
 * @returns {Handler}
 */
function handlerOf(exports) {
  const main = exports.default;
  return (request, context, entrypoint, isRpc) => {
    const exported = entrypoint === undefined ? main : exports[entrypoint];
    if (exported === undefined) throw new TypeError(`The Worker has no entrypoint named "${entrypoint ?? "default"}".`);
    const isClass = typeof exported === "function";
    const target = isClass ? new exported(context, env) : exported;
    if (isRpc) return rpc().answerRpc(target, env, context);
    if (typeof target.fetch !== "function") throw new TypeError("Handler does not export a fetch() function.");
    return isClass ? target.fetch(request) : target.fetch(request, env, context);
  };
}

/**
 * Finds the handlers, once the top level has run.
 * @param {Record<string, any>} [exports] None for a service worker.
 */
export function bind(exports) {
  namespace = exports;
  if (exports && Object.values(exports).some(isEntrypoint)) {
    handle = handlerOf(exports);
  } else if (HANDLERS.some((name) => listenersIfUsed()?.listensTo(name))) {
    handle = (request, context) => listeners().dispatchFetch(request, context) ?? UNANSWERED;
  } else {
    const example = exports ? "export default { fetch(request) { ... } }" : 'addEventListener("fetch", ...)';
    throw new TypeError(`The script has no fetch handler: write \`${example}\`.`);
  }
}

/**
 * @param {number} id
 * @param {unknown} response
 */
export function respond(id, response) {
  if (!(response instanceof Response) || response.status === 0) {
    throw new TypeError("The fetch handler did not return a Response.");
  }
  const status = response.status;
  if (status === 101) webSockets().handOver(response.webSocket);
  const encoding = encodingOf(response);
  const accepted = encoding ? op_accepted_encodings(id) : null;
  if (accepted !== null) {
    const [lines, body] = negotiation().negotiate(response, encoding, accepted);
    return op_respond(id, status, response.statusText, lines, toRust(body));
  }
  const body = toRust(takeResponseBody(response));
  op_respond(id, status, response.statusText, headerLinesOf(response), body);
}

/**
 * @param {number} id
 * @param {ExecutionContext} context
 * @param {unknown} error
 */
function fail(id, context, error) {
  let thrown = "";
  try {
    thrown = exceptions().encodeThrown(error);
  } catch {
    // What was thrown cannot even be made into text. The request must fail all the same.
  }
  op_fail(id, passesThrough(context), thrown);
  report(error);
}

/**
 * @param {number} id
 * @param {ExecutionContext} context
 * @param {unknown} promise
 */
async function respondLater(id, context, promise) {
  try {
    respond(id, await promise);
  } catch (error) {
    fail(id, context, error);
  }
}

/**
 * @param {number} id
 * @param {string} url
 * @param {number} body Its id, or 0.
 * @param {string} [method]
 * @param {string} [entrypoint]
 * @param {boolean} [isRpc]
 */
export function dispatch(id, url, body, method = "GET", entrypoint, isRpc) {
  const context = new ExecutionContext(id);
  try {
    const request = incomingRequest(id, method, url, body);
    const result = entrypoint === EVENTS ? work().answer(request, context, isRpc) : handle(request, context, entrypoint, isRpc);
    if (result instanceof Response) respond(id, result);
    else if (result === UNANSWERED) op_fail(id, true, "");
    else void respondLater(id, context, result);
  } catch (error) {
    fail(id, context, error);
  }
}

/**
 * Tells of an error that no request's handler threw.
 * @param {unknown} error
 * @param {Promise<unknown>} [promise] The one that it rejected.
 * @param {boolean} [isHandled] Whether that has since got a handler after all.
 */
export function uncaught(error, promise, isHandled) {
  if (!listenersIfUsed()?.handlesUncaught(error, promise, isHandled) && !isHandled) report(error);
}
