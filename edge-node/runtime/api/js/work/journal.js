// What one run of a Workflow's instance may ask of its Durable Object. Each answer is null once the run is over.

import { RpcTarget } from "ext:io/rpc/stub.js";
import { clearTimeout, setTimeout } from "ext:web/timers.js";

/** @typedef {{ name: string, message: string }} Failure */
/** @typedef {{ value?: unknown, error?: Failure }} Outcome */
/** @typedef {{ outcome?: Outcome, attempt: number, due: number }} Step */

export class Journal extends RpcTarget {
  #storage;
  #mostSteps;
  #run;

  /**
   * @param {import("ext:objects/keys.js").SyncKvStorage} storage
   * @param {Run} run
   * @param {number} mostSteps
   */
  constructor(storage, run, mostSteps) {
    super();
    this.#storage = storage;
    this.#run = run;
    this.#mostSteps = mostSteps;
  }

  /** @type {(key: string, due: number) => Step} */
  #step(key, due) {
    return this.#storage.get(`step ${key}`) ?? this.#note(key, { attempt: 1, due, ...this.#count(key) });
  }

  /** As on Cloudflare, sleeps are not counted. @param {string} key */
  #count(key) {
    if (key.startsWith("sleep")) return {};
    const count = (this.#storage.get("steps") ?? 0) + 1;
    this.#storage.put("steps", count);
    return count > this.#mostSteps ? { outcome: { error: { name: "Error", message: `The limit of ${this.#mostSteps} steps has been reached.` } } } : {};
  }

  /** @type {(key: string, step: Step) => Step} */
  #note(key, step) {
    this.#storage.put(`step ${key}`, step);
    return step;
  }

  /** Gives a step's outcome, or waits until its next attempt is due. @param {string} key */
  async begin(key) {
    while (!this.#run.isOver) {
      const step = this.#step(key, 0);
      if (step.outcome) return step;
      if (this.#run.isEnding || Date.now() < step.due) {
        await this.#run.wait(this.#run.isEnding ? Infinity : step.due);
      } else {
        this.#run.working++;
        return step;
      }
    }
    return null;
  }

  /** @type {(key: string, outcome: Outcome, retryIn?: number) => Promise<true | null>} */
  async end(key, outcome, retryIn) {
    if (this.#run.isOver) return null;
    const { attempt } = this.#step(key, 0);
    this.#note(key, retryIn === undefined ? { outcome, attempt, due: 0 } : { attempt: attempt + 1, due: Date.now() + retryIn });
    this.#storage.delete("failures");
    this.#run.working--;
    this.#run.stir();
    return this.#run.isOver ? null : true;
  }

  /**
   * Sleeps, or waits for an event of some type.
   * @type {(key: string, length: number, type?: string) => Promise<Outcome | null>}
   */
  async wait(key, length, type) {
    while (!this.#run.isOver) {
      const step = this.#step(key, Date.now() + length);
      if (step.outcome) return step.outcome;
      const [event] = type === undefined ? [] : this.#storage.list({ prefix: `event ${type} `, limit: 1 });
      if (event) this.#storage.delete(event[0]);
      const late = type === undefined ? {} : { error: { name: "WorkflowTimeoutError", message: `Execution timed out after ${length}ms` } };
      if (event || Date.now() >= step.due) this.#note(key, { ...step, outcome: event ? { value: event[1] } : late });
      else await this.#run.wait(step.due);
    }
    return null;
  }
}

/** One run, as its object knows it. */
export class Run {
  /** How many steps are running. */
  working = 0;
  /** Whether to begin no more, and end once none is. */
  isEnding = false;
  #isStopped = false;
  /** The time of each wait, by the function that ends it early. @type {Map<() => void, number>} */
  #waits = new Map();

  get isOver() {
    return this.#isStopped || (this.isEnding && this.working === 0);
  }

  /** When it next has something to do, if it is only waiting. */
  get idleUntil() {
    return this.working === 0 && this.#waits.size > 0 ? Math.min(...this.#waits.values()) : 0;
  }

  /** Settles at that time, or when stirred. @type {(until: number) => Promise<void>} */
  wait(until) {
    return new Promise((resolve) => {
      const end = () => (clearTimeout(timer), this.#waits.delete(end), resolve());
      const timer = setTimeout(end, until - Date.now());
      this.#waits.set(end, until);
    });
  }

  /** Has each wait look again at what it waits for. */
  stir() {
    for (const end of Array.from(this.#waits.keys())) end();
  }

  stop() {
    this.#isStopped = true;
    this.stir();
  }
}
