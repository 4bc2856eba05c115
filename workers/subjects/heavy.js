// Works hard on every request, but within its limit. The clock is frozen, so the work is a count and not a time.

const ROUNDS = 3_000_000;

/** @satisfies {ExportedHandler} */
export default {
  fetch() {
    let state = 1;
    for (let round = 0; round < ROUNDS; round++) {
      state = (Math.imul(state ^ (state >>> 15), 0x2c1b3c6d) + round) | 0;
    }
    return new Response(`${state}\n`);
  },
};
