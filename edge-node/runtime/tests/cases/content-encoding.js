// Content-Encoding is applied on the way out and undone on the way in, unless it is manual.
const attempt = async (f) => {
  try {
    const value = await f();
    return value === undefined ? "undefined" : value;
  } catch (e) {
    return `throws ${e.name}`;
  }
};
const utf8 = (s) => new TextEncoder().encode(s);
const TEXT = "edge ".repeat(30_000);

export default {
  async fetch(request, env, ctx) {
    const [, encoding, how] = new URL(request.url).pathname.split("/");
    if (encoding) {
      const headers = { "content-encoding": encoding };
      const stream = () => ReadableStream.from([utf8(TEXT.slice(0, 7)), utf8(TEXT.slice(7))]);
      if (how === "stream") return new Response(stream(), { headers });
      if (how === "manual")
        return new Response(stream().pipeThrough(new CompressionStream("gzip")), { headers, encodeBody: "manual" });
      if (how) return new Response((await env.SELF.fetch("http://case.test/gzip")).body, { headers });
      return new Response(TEXT, { headers });
    }
    const out = {};
    const get = (path) => env.SELF.fetch("http://case.test" + path);
    for (const path of ["/gzip", "/br", "/gzip/stream", "/br/stream", "/gzip/manual", "/gzip/relay", "/br/recode"]) {
      const response = await get(path);
      out[path] = [
        response.headers.get("content-encoding"),
        await attempt(async () => (await response.text()) === TEXT),
      ];
    }
    out.unknownCoding = (await (await get("/other")).text()) === TEXT;
    return Response.json(out);
  },
};
