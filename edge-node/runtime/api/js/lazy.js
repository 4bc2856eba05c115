// The parts of deno_web that are compiled on first use, and are not in the snapshot.

import { core } from "ext:core/mod.js";

/**
 * deno_core does not follow a lazy module's imports, so they are listed before it.
 * @param {string[]} files
 * @returns {() => any} A function that gives the last file's exports.
 */
function lazily(...files) {
  const loaders = files.map((file) => core.createLazyLoader(`ext:deno_web/${file}`));
  /** @type {unknown} */
  let exports;
  return () => (exports ??= loaders.map((load) => load()).at(-1));
}

const STREAMS = [
  "00_infra.js",
  "02_event.js",
  "02_structured_clone.js",
  "02_timers.js",
  "03_abort_signal.js",
  "06_streams.js",
];

export const base64 = lazily("05_base64.js");
export const streams = lazily(...STREAMS);
export const files = lazily(...STREAMS, "09_file.js");
export const events = lazily("02_event.js");
