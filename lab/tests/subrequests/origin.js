// What the Workers at the edge fetch.

/** Sends a text and some bytes, and reports what comes back until the socket closes. */
function converse(url) {
  const socket = new WebSocket(url);
  const heard = [];
  socket.onopen = () => ["hello", new Uint8Array(300_000), "bye"].forEach((message) => socket.send(message));
  socket.onmessage = ({ data }) => heard.push(data.byteLength ?? data);
  return new Promise((resolve) => (socket.onclose = ({ code, reason }) => resolve([...heard, code, reason])));
}

export default {
  async fetch(request) {
    const { pathname, searchParams } = new URL(request.url);
    switch (pathname) {
      case "/mirror":
        return new Response(request.body);
      case "/redirect":
        return new Response(null, {
          status: Number(searchParams.get("status")),
          headers: { location: searchParams.get("to") ?? request.url },
        });
      case "/gzip":
        return new Response("squeezed", { headers: { "content-encoding": "gzip" } });
      case "/slow":
        await new Promise((resolve) => setTimeout(resolve, Number(searchParams.get("ms"))));
        return new Response("late");
      case "/converse":
        return Response.json(await converse(searchParams.get("with")));
      case "/socket": {
        const [client, server] = Object.values(new WebSocketPair());
        server.accept();
        server.onmessage = ({ data }) => (data === "bye" ? server.close(4001, "origin") : server.send(data));
        return new Response(null, { status: 101, webSocket: client });
      }
      default:
        return Response.json([request.method, request.headers.get("authorization"), await request.text()]);
    }
  },
};
