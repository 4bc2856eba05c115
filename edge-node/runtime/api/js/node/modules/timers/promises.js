import { coded, wrongType } from "ext:node/errors.js";
import { clearTimeout as clearInterval, scheduler, setInterval as every } from "ext:web/timers.js";

/** @typedef {{ signal?: AbortSignal }} Options */

/** @param {AbortSignal} [signal] */
function checkSignal(signal) {
  if (signal === undefined) return;
  if (!(signal instanceof AbortSignal)) throw wrongType("options.signal", "an AbortSignal");
  if (!signal.aborted) return;
  const error = coded(Error, "ABORT_ERR", "The operation was aborted", { cause: signal.reason });
  throw Object.assign(error, { name: "AbortError" });
}

/** @type {(delay?: number, value?: unknown, options?: Options) => Promise<unknown>} */
async function setTimeout(delay, value, { signal } = {}) {
  checkSignal(signal);
  try {
    await scheduler.wait(delay ?? 0, { signal });
  } catch (error) {
    checkSignal(signal);
    throw error;
  }
  return value;
}

/** @type {(value?: unknown, options?: Options) => Promise<unknown>} */
const setImmediate = (value, options) => setTimeout(0, value, options);

/**
 * Ticks that come while the consumer is busy are kept for it.
 * @type {(delay?: number, value?: unknown, options?: Options) => AsyncGenerator<unknown>}
 */
async function* setInterval(delay, value, { signal } = {}) {
  checkSignal(signal);
  let due = 0;
  let woken = Promise.withResolvers();
  const wake = () => woken.resolve(undefined);
  const id = every(() => (due++, wake()), delay);
  const abort = () => (clearInterval(id), wake());
  signal?.addEventListener("abort", abort);
  try {
    for (;;) {
      for (; due > 0; due--) yield value;
      checkSignal(signal);
      woken = Promise.withResolvers();
      await woken.promise;
    }
  } finally {
    clearInterval(id);
    signal?.removeEventListener("abort", abort);
  }
}

const nodeScheduler = {
  /** @type {(delay?: number, options?: Options) => Promise<unknown>} */
  wait: (delay, options) => setTimeout(delay, undefined, options),
  yield: () => setImmediate(),
};

export default { scheduler: nodeScheduler, setImmediate, setInterval, setTimeout };
