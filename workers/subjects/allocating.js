// Leaks 16 MiB with every request, until the memory limit ends its isolate and the next request gets a new one.

/** @type {Uint8Array[]} */
const hoard = [];

/** @satisfies {ExportedHandler} */
export default {
  fetch() {
    hoard.push(new Uint8Array(16 << 20).fill(1));
    return new Response("Kept\n", { headers: { "x-held-mib": String(16 * hoard.length) } });
  },
};
