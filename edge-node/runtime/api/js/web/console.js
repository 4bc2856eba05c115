// The Worker's console.

import { op_frozen_now, op_log } from "ext:core/ops";
import { Console, inspectArgs, setNoColorFns } from "ext:deno_web/console.js";

export { inspectArgs };

setNoColorFns(
  () => true,
  () => true,
);

export const console = new Console(op_log);

// To colour a stack, deno_web would look for Node's modules.
const { dir } = console;
console.dir = (value, options) => dir(value, { ...options, colors: false });

/** @type {Map<string, number>} deno_web's own timers read the real clock, which no Worker may. */
const started = new Map();

console.time = (label = "default") => void started.set(label, op_frozen_now());
console.timeLog = (label = "default", ...data) => {
  const start = started.get(label);
  if (start !== undefined) console.log("%s: %dms", label, op_frozen_now() - start, ...data);
};
console.timeEnd = (label = "default") => {
  console.timeLog(label);
  started.delete(label);
};
