import { op_log, op_report } from "ext:core/ops";
import { Console } from "ext:deno_web/01_console.js";

export const console = new Console(op_log);
const reporter = new Console(op_report);

/** @param {unknown} error */
export function report(error) {
  reporter.error("Uncaught", error);
}
