// structuredClone keeps types, cycles and shared buffers, and refuses what it cannot copy.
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
    const bytes = new Uint8Array([1, 2, 3, 4]);
    const value = {
      date: new Date(5),
      re: /a/gi,
      map: new Map([[1, { a: 2n }]]),
      set: new Set("ab"),
      boxed: Object("s"),
    };
    Object.assign(value, {
      self: value,
      sparse: Object.assign([1], { 2: 3 }),
      bytes,
      view: new DataView(bytes.buffer, 1, 2),
    });
    const copy = structuredClone(value);
    out.types = [
      copy.date.getTime(),
      String(copy.re),
      typeof copy.map.get(1).a,
      [...copy.set],
      typeof copy.boxed,
      1 in copy.sparse,
    ];
    out.identity = [
      copy.self === copy,
      copy.bytes.buffer === copy.view.buffer,
      copy.bytes.buffer === bytes.buffer,
      copy.view.getUint8(0),
    ];
    const error = structuredClone(Object.assign(new RangeError("far", { cause: [1] }), { code: 7 }));
    out.error = [error instanceof RangeError, error.message, error.cause, error.code];
    const exception = structuredClone(new DOMException("gone", "AbortError"));
    out.exception = [exception instanceof DOMException, exception.name, exception.message];
    out.instance = Object.entries(
      structuredClone(
        new (class {
          a = 1;
          get b() {
            return 2;
          }
        })(),
      ),
    );
    out.protoKey = Object.keys(structuredClone(JSON.parse('{"__proto__": {"a": 1}}')));
    out.headers = await attempt(() => [...structuredClone(new Headers({ a: "1" }))]);
    const refused = [
      () => {},
      Symbol(),
      Promise.resolve(),
      new WeakMap(),
      new Proxy({}, {}),
      new URL("http://a/"),
      new AbortController(),
    ];
    out.refused = await Promise.all(refused.map((item) => attempt(() => structuredClone({ item }))));
    out.transfer = [[...structuredClone(bytes, { transfer: [bytes.buffer] })], bytes.length];
    return Response.json(out);
  },
};
