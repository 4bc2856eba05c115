// A Worker's side of its work with no request: the entrypoint that hands each piece to the Worker's own handler.

import { answerRpc } from "ext:io/rpc.js";
import { RpcTarget } from "ext:io/rpc/stub.js";
import { report } from "ext:web/report.js";
import { URL } from "ext:web/url.js";
import { has } from "ext:workers/compatibility.js";
import { env, ExecutionContext } from "ext:workers/context.js";
import { exportNamed } from "ext:workers/dispatch.js";
import { listenersIfUsed } from "ext:workers/globals.js";
import { events, lazily } from "ext:workers/lazy.js";
import { Response } from "ext:workers/response.js";

/** @import { Metrics, Stored, Verdict } from "ext:work/queue_object.js" */

/** @type {() => typeof import("ext:work/queue.js")} */
const queues = lazily("ext:work/queue.js");
/** @type {() => typeof import("ext:work/steps.js")} */
const steps = lazily("ext:work/steps.js");

class Events extends RpcTarget {
  #context;

  /** @param {ExecutionContext} context */
  constructor(context) {
    super();
    this.#context = context;
  }

  /**
   * Whether a handler ends without an exception.
   * @param {"scheduled" | "queue"} type
   * @param {object} details
   * @param {boolean} waits Whether what it gives to `waitUntil` counts.
   */
  async #succeeds(type, details, waits) {
    const [main, context] = [exportNamed("default"), this.#context];
    /** @type {unknown[]} */
    const awaited = [];
    const waitUntil = (/** @type {unknown} */ promise) => {
      if (waits) awaited.push(promise);
      ExecutionContext.prototype.waitUntil.call(context, promise);
    };
    Object.assign(context, { waitUntil });
    try {
      const target = typeof main === "function" ? new main(context, env) : main;
      if (typeof target?.[type] === "function") await target[type](details, env, context);
      else if (!listenersIfUsed()?.listensTo(type)) throw new TypeError(`Handler does not export a ${type}() function.`);
      else listenersIfUsed()?.dispatchEvent(Object.assign(new (events().Event)(type), details, { waitUntil }));
    } catch (error) {
      report(error);
      return false;
    }
    // One of them may add another.
    for (const promise of awaited) if ((await Promise.allSettled([promise]))[0].status === "rejected") return false;
    return true;
  }

  /** @type {(cron: string, scheduledTime: number) => Promise<{ outcome: string, noRetry: boolean }>} */
  async runTrigger(cron, scheduledTime) {
    let noRetry = false;
    const succeeds = await this.#succeeds("scheduled", { cron, scheduledTime, noRetry: () => void (noRetry = true) }, true);
    return { outcome: succeeds ? "ok" : "exception", noRetry };
  }

  /** @type {(queue: string, messages: Stored[], metrics: Metrics) => Promise<Verdict[]>} */
  async deliver(queue, messages, metrics) {
    const [batch, verdicts] = queues().batchOf(queue, messages, metrics);
    return verdicts(await this.#succeeds("queue", batch, !has("queue_consumer_no_wait_for_wait_until")));
  }

  /** @type {(className: string, event: object, journal: import("ext:work/journal.js").Journal) => unknown} */
  runWorkflow(className, event, journal) {
    return steps().run(() => new (exportNamed(className))(this.#context, env), event, journal);
  }
}

/** @type {(request: Request, context: ExecutionContext, isRpc?: boolean) => Promise<Response>} */
export async function answer(request, context, isRpc) {
  if (isRpc) return answerRpc(new Events(context), env, context);
  // The user of `dev` asks for a trigger.
  const asked = new URL(request.url).searchParams;
  const result = await new Events(context).runTrigger(asked.get("cron") ?? "", Number(asked.get("time")) || Date.now());
  const init = { status: result.outcome === "ok" ? 200 : 500 };
  return asked.get("format") === "json" ? Response.json(result, init) : new Response(result.outcome, init);
}
