// Rust, compiled to WebAssembly. A Worker may not compile code while it runs, so it imports the module,
// which is deployed with the script. ./build makes primes.wasm from src/lib.rs.
//
//   edgelab deploy workers/primes
//   edgelab request paris 'https://primes.edge.test/?below=1000000'

import module from "./primes.wasm";

const PAGE_BYTES = 65536;
/** Wasm's time and memory count toward the Worker's limits, as JavaScript's do. */
const MOST = 1_000_000;

/** @typedef {{ memory: WebAssembly.Memory, count_primes(scratch: number, limit: number): number }} Exports */

// Global scope runs once in each isolate, so all of its requests share one instance.
const rust = /** @type {Exports} */ (new WebAssembly.Instance(module).exports);
// `grow` returns the old size. What lies beyond that is ours, since Rust's stack and data are below it.
const scratch = rust.memory.grow(Math.ceil(MOST / PAGE_BYTES)) * PAGE_BYTES;

/** @satisfies {ExportedHandler} */
export default {
  /** @param {Request} request */
  fetch(request) {
    const below = Number(new URL(request.url).searchParams.get("below") ?? 100);
    if (!Number.isInteger(below) || below < 0 || below > MOST) {
      return new Response(`\`below\` must be a whole number from 0 to ${MOST}.\n`, { status: 400 });
    }
    return Response.json({ below, primes: rust.count_primes(scratch, below) });
  },
};
