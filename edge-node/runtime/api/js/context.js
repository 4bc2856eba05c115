// A handler's second and third arguments.

import { op_background_begin, op_background_end, op_request_props } from "ext:core/ops";
import { report } from "ext:web/report.js";
import { has } from "ext:workers/compatibility.js";
import { lazily } from "ext:workers/lazy.js";

/** @returns {Record<string, unknown> | undefined} */
export const ownExports = () => (has("enable_ctx_exports") ? lazily("ext:workers/loopback.js")().loopbacks() : undefined);

/**
 * The Worker's bindings. It is filled before the script's top level runs.
 * @type {Record<string, unknown>}
 */
export const env = {};

/**
 * Those of them that are variables or secrets, for `process.env`.
 * @type {[name: string, value: unknown][]}
 */
export const variables = [];

/**
 * @param {number} request
 * @param {unknown} promise
 */
async function outlast(request, promise) {
  try {
    await promise;
  } catch (error) {
    report(error);
  } finally {
    op_background_end(request);
  }
}

/**
 * Keeps the current request going, after its response, until the promise settles.
 * @param {unknown} promise
 */
export function waitUntil(promise) {
  void outlast(op_background_begin(0), promise);
}

/** @type {(context: ExecutionContext) => boolean} */
export let passesThrough;

export class ExecutionContext {
  #request;
  #passesThrough = false;
  /** @type {object | undefined} */
  #props;

  static {
    passesThrough = (context) => context.#passesThrough;
  }

  /** @param {number} request */
  constructor(request) {
    this.#request = request;
  }

  /** @param {unknown} promise */
  waitUntil(promise) {
    void outlast(op_background_begin(this.#request), promise);
  }

  passThroughOnException() {
    this.#passesThrough = true;
  }

  get props() {
    return (this.#props ??= JSON.parse(op_request_props(this.#request) ?? "{}"));
  }

  get exports() {
    return ownExports();
  }

  get [Symbol.toStringTag]() {
    return "ExecutionContext";
  }
}
