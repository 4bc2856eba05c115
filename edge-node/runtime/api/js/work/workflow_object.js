// A Workflow's instance is one Durable Object. It keeps the outcome of each step, and an alarm for as long as the
// instance is unfinished. So after a crash it wakes on another server, and goes on from the last step that ended.

import { op_workflow } from "ext:core/ops";
import { DurableObject } from "ext:io/cloudflare_workers.js";
import { Journal, Run } from "ext:work/journal.js";
import { tell } from "ext:work/reach.js";

/** @import { Failure, Outcome } from "ext:work/journal.js" */
/** @typedef {{ status: string, output?: unknown, error?: Failure }} Status */

/** How soon a run that a crash has cut off begins again, in ms. */
const WATCH = 5000;
/** A run with nothing to do for longer gives up its isolate. */
const LONGEST_IDLE = 60_000;
/** So many runs in a row may fail outside the Worker's code, as when it passes a limit. */
const MOST_FAILURES = 5;

const UNFINISHED = ["queued", "running", "waiting"];

/** @extends {DurableObject<import("ext:objects/state.js").DurableObjectState>} */
export class Workflow extends DurableObject {
  #storage = this.ctx.storage.kv;
  /** @type {Run | undefined} */
  #run;

  /** @type {(payload: unknown, schedule?: object) => Promise<boolean>} False if it exists. */
  async create(payload, schedule) {
    if (this.#storage.get("status")) return false;
    const [workflowName, instanceId] = `${this.ctx.id.name}`.split("/");
    this.#storage.put("start", { payload, timestamp: new Date(), instanceId, workflowName, ...(schedule && { schedule }) });
    this.#become({ status: "queued" });
    return true;
  }

  /** @returns {Status} */
  status() {
    const status = this.#storage.get("status");
    if (!status) throw new Error("instance.not_found");
    return status.status === "paused" && this.#run ? { status: "waitingForPause" } : { output: null, ...status };
  }

  pause() {
    if (!UNFINISHED.includes(this.status().status)) return;
    this.#storage.put("status", { status: "paused" });
    if (this.#run) this.#run.isEnding = true;
    this.#run?.stir();
  }

  resume() {
    if (!["paused", "waitingForPause"].includes(this.status().status)) return;
    // A run that is still ending begins again when it has.
    this.#storage.put("status", { status: "running" });
    this.alarm();
  }

  terminate() {
    if (["complete", "errored", "terminated"].includes(this.status().status)) throw new Error("instance.cannot_terminate: it has ended.");
    this.#become({ status: "terminated" });
  }

  restart() {
    this.status();
    for (const [key] of Array.from(this.#storage.list())) if (key !== "start") this.#storage.delete(key);
    this.#become({ status: "queued" });
  }

  /** It is kept until a step waits for it. @type {(type: string, payload: unknown) => void} */
  sendEvent(type, payload) {
    this.status();
    const number = (this.#storage.get("events") ?? 0) + 1;
    this.#storage.put("events", number);
    this.#storage.put(`event ${type} ${`${number}`.padStart(12, "0")}`, { payload, timestamp: new Date(), type });
    if (this.#run) this.#run.stir();
    else this.alarm();
  }

  /** Ends the present run, if there is one. @type {(status: Status, wakeAt?: number) => void} */
  #become(status, wakeAt = Date.now()) {
    this.#storage.put("status", status);
    this.#run?.stop();
    this.#run = undefined;
    void (UNFINISHED.includes(status.status) ? this.ctx.storage.setAlarm(wakeAt) : this.ctx.storage.deleteAlarm());
  }

  alarm() {
    if (!UNFINISHED.includes(this.status().status)) return;
    const idleUntil = this.#run?.idleUntil ?? 0;
    if (idleUntil > Date.now() + LONGEST_IDLE) return this.#become({ status: "waiting" }, idleUntil);
    void this.ctx.storage.setAlarm(Date.now() + WATCH);
    if (!this.#run) this.ctx.waitUntil(this.#begin());
  }

  async #begin() {
    const event = this.#storage.get("start");
    // This server may be yet to hear of the deploy. The alarm tries again.
    const [worker, workflow] = op_workflow(event.workflowName) ?? [];
    if (!worker || !workflow) return;
    const run = (this.#run = new Run());
    this.#storage.put("status", { status: "running" });
    const journal = new Journal(this.#storage, run, workflow.mostSteps);
    /** @type {Outcome | null} */
    const outcome = await tell(worker, "runWorkflow", workflow.class, event, journal).catch((error) => this.#failed(run, error));
    if (this.#run !== run) return;
    if (outcome?.error) this.#become({ status: "errored", error: outcome.error });
    else if (outcome) this.#become({ status: "complete", output: outcome.value ?? null });
    else this.#become(this.#storage.get("status"), Date.now() + (run.isEnding ? 0 : 1000));
  }

  /** @type {(run: Run, error: Error) => Outcome | null} */
  #failed(run, { name, message }) {
    if (this.#run !== run) return null;
    const failures = (this.#storage.get("failures") ?? 0) + 1;
    this.#storage.put("failures", failures);
    return failures < MOST_FAILURES && name !== "DataCloneError" ? null : { error: { name, message } };
  }
}
