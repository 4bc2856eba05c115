// Runs a Workflow's `run` in its own Worker. It starts from the top each time, and each step that the journal
// already has gives its old result at once.

import { toBytes } from "ext:objects/values.js";
import { report } from "ext:web/report.js";
import { clearTimeout, setTimeout } from "ext:web/timers.js";
import { NonRetryableError } from "ext:work/cloudflare_workflows.js";

/** @import { Failure, Journal, Outcome } from "ext:work/journal.js" */
/** @typedef {string | number} Duration As "5 minutes", or in ms. */
/** @typedef {{ retries?: { limit: number, delay: Duration | Function, backoff?: string }, timeout?: Duration }} Config */

const LARGEST_RESULT = 1 << 20;
const SECONDS = { second: 1, minute: 60, hour: 3600, day: 86_400, week: 604_800, month: 2_592_000, year: 31_557_600 };

/** What the first delay is multiplied by, after so many attempts. @type {Record<string, (attempt: number) => number>} */
const BACKOFFS = { constant: () => 1, linear: (attempt) => attempt, exponential: (attempt) => 2 ** (attempt - 1) };

/** @param {Duration} duration */
function millisecondsIn(duration) {
  const [, count, unit] = /^([\d.]+) *([a-z]+?)s?$/.exec(`${duration}`) ?? [];
  const length = typeof duration === "number" ? duration : Number(count) * Reflect.get(SECONDS, unit) * 1000;
  if (!(length >= 0)) throw new TypeError(`${JSON.stringify(duration)} is no duration. Write "10 seconds", or a number of milliseconds.`);
  return length;
}

/** @type {(thrown: any) => Failure} */
const failureOf = (thrown) => (thrown instanceof Error ? { name: thrown.name, message: thrown.message } : { name: "Error", message: String(thrown) });

/** @param {Outcome} outcome */
function unwrap({ value, error }) {
  if (error) throw Object.assign(error.name === "NonRetryableError" ? new NonRetryableError(error.message) : new Error(error.message), error);
  return value;
}

/** @type {(work: () => unknown, limit: number) => Promise<unknown>} */
async function within(work, limit) {
  const late = Promise.withResolvers();
  const error = Object.assign(new Error(`Execution timed out after ${limit}ms`), { name: "WorkflowTimeoutError" });
  const timer = setTimeout(() => late.reject(error), limit);
  try {
    const value = await Promise.race([work(), late.promise]);
    try {
      toBytes(value, LARGEST_RESULT);
    } catch (cause) {
      throw new NonRetryableError(`The result of a step cannot be kept: ${failureOf(cause).message}`);
    }
    return value;
  } finally {
    clearTimeout(timer);
  }
}

class WorkflowStep {
  #journal;
  #suspend;
  /** How often each kind and name has been used. @type {Map<string, number>} */
  #counts = new Map();

  /**
   * @param {Journal} journal
   * @param {() => void} suspend
   */
  constructor(journal, suspend) {
    this.#journal = journal;
    this.#suspend = suspend;
  }

  /** @type {(kind: string, name: string) => [key: string, count: number]} */
  #keyFor(kind, name) {
    if (typeof name !== "string" || name.length > 256) throw new TypeError("A step's name must be text of up to 256 characters.");
    const count = (this.#counts.get(`${kind} ${name}`) ?? 0) + 1;
    this.#counts.set(`${kind} ${name}`, count);
    return [`${kind} ${count} ${name}`, count];
  }

  /**
   * Once the journal is closed or out of reach, the Worker's code must not go on, not even into a `catch`.
   * @type {<T>(answer: Promise<T | null>) => Promise<T>}
   */
  async #heard(answer) {
    return (await answer.catch(() => null)) ?? new Promise(this.#suspend);
  }

  /** @param {[name: string, callback: Function] | [name: string, config: Config, callback: Function]} args */
  async do(...args) {
    const [name, config, callback, ...more] = typeof args[1] === "function" ? [args[0], {}, ...args.slice(1)] : /** @type {any[]} */ (args);
    if (typeof callback !== "function") throw new TypeError("step.do() takes a function.");
    if (more.some(Boolean)) throw new TypeError("Rollbacks are not implemented in edgelab.");
    const retries = { limit: 5, delay: 1000, backoff: "exponential", ...config?.retries };
    const timeout = config?.timeout ?? "10 minutes";
    if (!Object.hasOwn(BACKOFFS, retries.backoff)) throw new TypeError(`The backoff must be one of ${Object.keys(BACKOFFS).join(", ")}.`);
    const [delay, limit] = [millisecondsIn(retries.delay), millisecondsIn(timeout)];
    const [key, count] = this.#keyFor("do", name);
    for (;;) {
      const { outcome, attempt } = await this.#heard(this.#journal.begin(key));
      if (outcome) return unwrap(outcome);
      /** @type {[Outcome, retryIn?: number]} */
      const end = await within(() => callback({ step: { name, count }, attempt, config: { retries, timeout } }), limit).then(
        (value) => [{ value }],
        (thrown) => {
          const isFinal = thrown instanceof NonRetryableError || thrown?.name === "NonRetryableError" || attempt > retries.limit;
          return [{ error: failureOf(thrown) }, isFinal ? undefined : delay * BACKOFFS[retries.backoff](attempt)];
        },
      );
      await this.#heard(this.#journal.end(key, ...end));
      if (end[1] === undefined) return unwrap(end[0]);
    }
  }

  /** @type {(name: string, duration: Duration) => Promise<void>} */
  async sleep(name, duration) {
    unwrap(await this.#heard(this.#journal.wait(this.#keyFor("sleep", name)[0], millisecondsIn(duration))));
  }

  /** @type {(name: string, time: Date | number) => Promise<void>} */
  async sleepUntil(name, time) {
    return this.sleep(name, Math.max(Number(time) - Date.now(), 0));
  }

  /** @type {(name: string, options: { type: string, timeout?: Duration }) => Promise<unknown>} */
  async waitForEvent(name, { type, timeout = "24 hours" }) {
    if (typeof type !== "string") throw new TypeError("waitForEvent() needs the event's type.");
    return unwrap(await this.#heard(this.#journal.wait(this.#keyFor("event", name)[0], millisecondsIn(timeout), type)));
  }
}

/** @type {(make: () => any, event: object, journal: Journal) => Promise<Outcome | null>} Null if it was suspended. */
export function run(make, event, journal) {
  return new Promise((resolve) => {
    Promise.try(() => make().run(event, new WorkflowStep(journal, () => resolve(null)))).then(
      (value) => resolve({ value }),
      (thrown) => (report(thrown), resolve({ error: failureOf(thrown) })),
    );
  });
}
