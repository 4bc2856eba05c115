// Counts its requests in a global variable. Three paths try the isolate's limits.

// The top level runs once in each isolate. This stands for a framework that builds its tables.
const squares = new Map(Array.from({ length: 100_000 }, (_, n) => [`${n}`, n * n]));

let count = 0;

/** @type {Uint8Array[]} */
const hoard = [];

/** @satisfies {ExportedHandler} */
export default {
  async fetch(request) {
    const { pathname } = new URL(request.url);
    count += 1;

    if (pathname === "/wait") await scheduler.wait(200);
    if (pathname === "/spin") {
      const end = Date.now() + 5;
      while (Date.now() < end);
    }
    if (pathname === "/hoard") {
      for (;;) hoard.push(new Uint8Array(32_000_000));
    }
    return new Response(`request ${count} in ${request.cf?.colo}, ${squares.size} squares\n`);
  },
};
