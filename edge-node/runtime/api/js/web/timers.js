// Timers. Each belongs to the request that set it, and fires in a turn of its own (src/web/timers.rs).

import { op_timer_end, op_timer_start } from "ext:core/ops";
import { report } from "ext:web/report.js";

let lastId = 0;

/**
 * @param {number} id
 * @param {number} delay
 * @param {() => void} fire
 */
function arm(id, delay, fire) {
  op_timer_start(id, delay).then(() => {
    try {
      if (op_timer_end(id)) fire();
    } catch (error) {
      report(error);
    }
  });
}

/**
 * @param {unknown} callback
 * @param {unknown} delay
 * @param {unknown[]} args
 * @param {boolean} repeats
 */
function start(callback, delay, args, repeats) {
  if (typeof callback !== "function") throw new TypeError("A timer's callback must be a function.");
  const id = (lastId = (lastId % 0x7fffffff) + 1);
  const ms = Math.min(Math.max(Number(delay) || 0, 0), 0x7fffffff);
  const fire = () => {
    if (repeats) arm(id, ms, fire);
    Reflect.apply(callback, globalThis, args);
  };
  arm(id, ms, fire);
  return id;
}

/** @type {(callback: Function, delay?: number, ...args: unknown[]) => number} */
export const setTimeout = (callback, delay, ...args) => start(callback, delay, args, false);

/** @type {(callback: Function, delay?: number, ...args: unknown[]) => number} */
export const setInterval = (callback, delay, ...args) => start(callback, delay, args, true);

/** @param {unknown} id */
export function clearTimeout(id) {
  op_timer_end(Number(id) >>> 0);
}

export const scheduler = {
  /**
   * @param {number} delay
   * @param {{ signal?: AbortSignal }} [options]
   * @returns {Promise<void>}
   */
  wait(delay, options) {
    const signal = options?.signal;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      const abort = () => {
        clearTimeout(id);
        reject(signal?.reason);
      };
      const id = setTimeout(() => {
        signal?.removeEventListener("abort", abort);
        resolve();
      }, delay);
      signal?.addEventListener("abort", abort);
    });
  },
};
