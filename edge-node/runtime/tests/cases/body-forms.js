// Bodies that are cloned, handed on as streams, or given in less common forms.
const attempt = async (f) => {
  try {
    const value = await f();
    return value === undefined ? "undefined" : value;
  } catch (e) {
    return `throws ${e.name}`;
  }
};
const utf8 = (s) => new TextEncoder().encode(s);

export default {
  async fetch(request, env, ctx) {
    const out = {};
    const first = new Response("abc", { status: 201, headers: { a: "1" } });
    const second = new Response(first.body, first);
    out.handedOn = [
      second.status,
      [...second.headers],
      first.bodyUsed,
      await second.text(),
      first.bodyUsed,
      first.body.locked,
    ];
    out.noImpliedType = new Response(new Response("x").body).headers.get("content-type");
    const partly = new Response("abcd");
    const reader = partly.body.getReader({ mode: "byob" });
    await reader.read(new Uint8Array(1));
    reader.releaseLock();
    out.partlyRead = [await attempt(() => partly.text()), await attempt(() => new Response(partly.body))];
    const original = new Response(Uint8Array.of(1, 2));
    const clone = original.clone();
    (await original.bytes()).fill(0);
    out.cloneIsApart = [...(await clone.bytes())];
    const streamed = new Request("http://case.test/", {
      method: "POST",
      body: ReadableStream.from([utf8("a"), utf8(""), utf8("b")]),
    });
    out.streamClone = await attempt(() => Promise.all([streamed.clone().text(), streamed.text()]));
    out.iterable = await attempt(() =>
      new Response(
        (async function* () {
          yield utf8("x");
        })(),
      ).text(),
    );
    out.others = await Promise.all(
      [5, {}, [utf8("a"), utf8("b")], "\ufeffa"].map((body) => attempt(() => new Response(body).text())),
    );
    out.jsonOfUndefined = await attempt(() => Response.json(undefined).text());
    out.redirectHeaders = await attempt(() => Response.redirect("http://case.test/").headers.set("a", "1"));
    out.incomingHeaders = [
      await attempt(() => request.headers.set("a", "1")),
      await attempt(() => request.clone().headers.set("a", "1")),
    ];
    const plain = new Request("http://case.test/");
    out.defaults = [
      plain.cache,
      plain.integrity,
      plain.keepalive,
      plain.cf,
      new Response().webSocket,
      new Response().url,
    ];
    const options = [
      { cache: "no-store" },
      { cache: "force-cache" },
      { integrity: "sha256-x" },
      { signal: {} },
      { method: "a b" },
    ];
    out.options = await Promise.all(options.map((init) => attempt(() => new Request(plain, init).method)));
    out.encodeBody = await attempt(() => new Response("", { encodeBody: "maybe" }));
    out.subclass = await new (class extends Response {})("sub").text();
    return Response.json(out);
  },
};
