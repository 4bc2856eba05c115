// EventTarget, AbortSignal, and what a signal can stop.
const attempt = async (f) => {
  try {
    const value = await f();
    return value === undefined ? "undefined" : value;
  } catch (e) {
    return `throws ${e.name}`;
  }
};

export default {
  async fetch(request, env, ctx) {
    const out = {};
    const target = new EventTarget();
    const seen = [];
    const remover = new AbortController();
    target.addEventListener("x", (e) => seen.push(["once", e.detail, e.target === target]), { once: true });
    target.addEventListener("x", { handleEvent: (e) => e.preventDefault() }, { signal: remover.signal });
    target.addEventListener("x", (e) => (seen.push("last"), e.stopImmediatePropagation()));
    target.addEventListener("x", () => seen.push("never"));
    const fire = () => target.dispatchEvent(new CustomEvent("x", { detail: 7, cancelable: true }));
    out.dispatched = [fire(), remover.abort(), fire(), seen];
    out.reason = [remover.signal.reason.name, remover.signal.reason.code, AbortSignal.abort("why").reason];
    out.thrown = await attempt(() => remover.signal.throwIfAborted());
    const any = AbortSignal.any([new AbortController().signal, AbortSignal.timeout(2)]);
    out.any = [any.aborted, await new Promise((resolve) => (any.onabort = (e) => resolve([e.type, any.reason.name])))];
    out.wait = await attempt(() => scheduler.wait(10_000, { signal: AbortSignal.timeout(1) }));
    const controller = new AbortController();
    const copy = new Request(new Request("http://case.test/", { signal: controller.signal })).clone();
    controller.abort("stop");
    out.requestSignal = [copy.signal.reason, request.signal.aborted];
    const { port1, port2 } = new MessageChannel();
    port1.postMessage({ n: 1 });
    out.channel = await new Promise((resolve) => (port2.onmessage = (e) => resolve([e.data, e.target === port2])));
    out.constructed = await attempt(() => new AbortSignal());
    out.kinds = [
      new MessageEvent("m", { data: 1 }).data,
      new CloseEvent("c", { code: 1000 }).code,
      new ErrorEvent("e", { message: "m" }).message,
    ];
    return Response.json(out);
  },
};
