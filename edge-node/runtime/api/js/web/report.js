// How values are shown, and where stray exceptions go. The console is large, so it is loaded only when needed.

import { op_report } from "ext:core/ops";
import { lazily } from "ext:workers/lazy.js";

/** @type {() => typeof import("ext:web/console.js")} */
const inspector = lazily("ext:web/console.js");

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
    text = inspector().inspectArgs([error]);
  } catch {
    // Its own getters have thrown, and that must not be reported in turn.
  }
  op_report(text);
}
