// The Worker's console, and where its stray exceptions go.

import { op_frozen_now, op_log, op_report } from "ext:core/ops";
import { Console, inspectArgs, setNoColorFns } from "ext:deno_web/01_console.js";

setNoColorFns(
  () => true,
  () => true,
);

export const console = new Console(op_log);

// To colour a stack, deno_web would look for Node's modules.
const { dir } = console;
console.dir = (value, options) => dir(value, { ...options, colors: false });

/**
 * Tells the console what to show of a class whose fields are private.
 * @template T
 * @param {new (...args: any[]) => T} type
 * @param {(instance: T) => object} fieldsOf
 */
export function showAs(type, fieldsOf) {
  Object.defineProperty(type.prototype, Symbol.for("Deno.privateCustomInspect"), {
    /** @type {(this: T, inspect: Function, options: object) => string} */
    value(inspect, options) {
      return this instanceof type ? `${type.name} ${inspect(fieldsOf(this), options)}` : `${type.name} {}`;
    },
  });
}

/** @param {unknown} error */
export function report(error) {
  let text = "An error that cannot be shown";
  try {
    text = inspectArgs([error]);
  } catch {
    // Its own getters have thrown, and that must not be reported in turn.
  }
  op_report(text);
}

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
