/** @type {number[]} */
const states = [];

/** @param {() => boolean} condition */
async function until(condition) {
  while (!condition()) await scheduler.wait(1);
}

/** @param {WebSocket} socket */
async function watch(socket) {
  states.push(socket.readyState);
  await until(() => socket.readyState === WebSocket.CLOSED);
  states.push(socket.readyState);
}

export default {
  async fetch(request, env, ctx) {
    const { pathname } = new URL(request.url);
    if (pathname === "/socket") {
      const [client, server] = Object.values(new WebSocketPair());
      server.accept();
      server.onclose = () => ctx.waitUntil(watch(server));
      return new Response(null, { status: 101, webSocket: client });
    }
    if (pathname === "/visit") {
      const { webSocket } = await env.SELF.fetch("http://case.test/socket", { headers: { upgrade: "websocket" } });
      webSocket.accept();
      webSocket.close(1000);
    }
    await until(() => states.length >= (pathname === "/visit" ? 1 : 2));
    return Response.json(states);
  },
};
