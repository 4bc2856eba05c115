const gzipped = () => new Response("words").body.pipeThrough(new CompressionStream("gzip"));

export default {
  async fetch(request, env) {
    const headers = { "content-encoding": "gzip", etag: '"1"', vary: "Cookie" };
    switch (new URL(request.url).pathname) {
      case "/stream":
        return new Response(ReadableStream.from([new TextEncoder().encode("words")]), { headers });
      case "/manual":
        return new Response(await new Response(gzipped()).bytes(), { headers, encodeBody: "manual" });
      case "/manual-stream":
        return new Response(gzipped(), { headers, encodeBody: "manual" });
      case "/relayed":
        return env.SELF.fetch("http://case.test/");
      case "/unchanged":
        return new Response(null, { status: 304, headers });
      case "/plain":
        return new Response("words");
      default:
        return new Response("words", { headers });
    }
  },
};
