// A timer that is due can still be cleared, and the first use of an API runs no microtask early.
const attempt = async (f) => {
  try {
    const value = await f();
    return value === undefined ? "undefined" : value;
  } catch (e) {
    return `throws ${e.name}`;
  }
};
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const { subtle } = crypto;

export default {
  async fetch(request, env, ctx) {
    const out = {};
    const log = [];
    queueMicrotask(() => log.push("microtask"));
    log.push(typeof new Blob([]).stream(), typeof crypto.subtle, typeof new URLPattern({}));
    setTimeout(() => (log.push("first"), clearTimeout(second)), 1);
    const second = setTimeout(() => log.push("second"), 1);
    for (const delay of [-5, NaN]) setTimeout(() => log.push(String(delay)), delay);
    clearInterval(setTimeout(() => log.push("far"), 60_000));
    for (const junk of [undefined, null, 0, 123456]) clearTimeout(junk);
    await sleep(10);
    out.log = log;
    const order = [];
    await Promise.all(Array.from({ length: 50 }, (_, i) => sleep(2).then(() => order.push(i))));
    out.inOrder = order.every((n, i) => n === i);
    out.code = await attempt(() => setTimeout("1", 0));
    performance.mark("a", { startTime: 5 });
    performance.mark("b", { startTime: 12 });
    out.measure = [performance.measure("m", "a", "b").duration, performance.getEntriesByType("mark").length];
    return Response.json(out);
  },
};
