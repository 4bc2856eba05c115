// Carries one request from Rust to the Worker's handler, and its Response back.

import { op_log, op_release, op_respond, op_response_end, op_response_write } from "ext:core/ops";
import { Console } from "ext:deno_web/01_console.js";
import { checkedChunk, contentOf } from "ext:workers/body.js";
import { Incoming, Request } from "ext:workers/request.js";
import { headerLinesOf, Response } from "ext:workers/response.js";

export const console = new Console(op_log);

/** @param {unknown} error */
export function report(error) {
  console.error("Uncaught", error);
}

/** Keeps Rust's side of a request until its response and its background work have all ended. */
class Exchange {
  #id;
  #holds = 1;

  /** @param {number} id */
  constructor(id) {
    this.#id = id;
  }

  /** @param {unknown} work */
  holdUntil(work) {
    this.#holds++;
    Promise.resolve(work)
      .catch(report)
      .finally(() => this.#release());
  }

  #release() {
    if (--this.#holds === 0) op_release(this.#id);
  }

  /** @param {unknown} response */
  respond(response) {
    if (!(response instanceof Response) || response.status === 0) {
      throw new TypeError("The fetch handler did not return a Response.");
    }
    const source = contentOf(response)?.take() ?? null;
    const whole = source === null || typeof source === "string" || source instanceof Uint8Array;
    op_respond(this.#id, response.status, headerLinesOf(response), whole ? source : true);
    if (!whole) this.holdUntil(this.#stream(source));
    this.#release();
  }

  /** @param {AsyncIterable<unknown>} chunks */
  async #stream(chunks) {
    let complete = false;
    try {
      for await (const chunk of chunks) {
        // Leaving the loop cancels the stream, which tells the Worker that its client has gone.
        if (!(await op_response_write(this.#id, checkedChunk(chunk)))) return;
      }
      complete = true;
    } finally {
      await op_response_end(this.#id, complete);
    }
  }

  /**
   * Rust answers 1101 for an exchange that is released with no response.
   * @param {unknown} error
   */
  fail(error) {
    op_release(this.#id);
    report(error);
  }
}

/** A handler's third argument. */
class ExecutionContext {
  #exchange;

  /** @param {Exchange} exchange */
  constructor(exchange) {
    this.#exchange = exchange;
  }

  /** @param {unknown} promise */
  waitUntil(promise) {
    this.#exchange.holdUntil(promise);
  }
}

/**
 * @param {{ default?: { fetch?: Function } }} exports The Worker's module.
 * @returns {(id: number, method: string, url: string, hasBody: boolean) => void} What Rust calls for each request.
 */
export function bind({ default: worker }) {
  const handler = worker?.fetch;
  if (typeof handler !== "function") {
    throw new TypeError("The script has no fetch handler: write `export default { fetch(request) { ... } }`.");
  }
  const env = {};
  return async (id, method, url, hasBody) => {
    const exchange = new Exchange(id);
    try {
      const request = new Request(new Incoming(id, method, url, hasBody));
      const result = handler.call(worker, request, env, new ExecutionContext(exchange));
      exchange.respond(result instanceof Response ? result : await result);
    } catch (error) {
      exchange.fail(error);
    }
  };
}
