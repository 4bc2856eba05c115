import { connect } from "cloudflare:sockets";

const TRIPS = 6;

const ask = async () => (await fetch("https://store.test/")).text();

/** Takes the same trips on a connection of its own. */
async function converse() {
  const socket = connect("store.test:80");
  const [writer, reader] = [socket.writable.getWriter(), socket.readable.getReader()];
  for (let trip = 0; trip < TRIPS; trip++) {
    await writer.write(new TextEncoder().encode("HEAD /cdn-cgi/trace HTTP/1.1\r\nHost: store.test\r\n\r\n"));
    await reader.read();
  }
  await socket.close();
}

export default {
  async fetch(request, env) {
    switch (new URL(request.url).pathname) {
      case "/dependent":
        for (let trip = 0; trip < TRIPS; trip++) await ask();
        break;
      case "/parallel":
        await Promise.all(Array.from({ length: TRIPS }, ask));
        break;
      case "/connect":
        await converse();
        break;
      case "/throw":
        throw new RangeError("out of stock");
      case "/catch":
        return env.SELF.fetch("https://shop.edge.test/throw").catch((error) => new Response(`${error}`));
      case "/mirror":
        return new Response(request.body);
      case "/socket": {
        const [client, server] = Object.values(new WebSocketPair());
        server.accept();
        server.onmessage = ({ data }) => server.send(`${data} from ${request.headers.get("cf-placement")}`);
        return new Response(null, { status: 101, webSocket: client });
      }
    }
    const [address, place] = ["cf-connecting-ip", "cf-placement"].map((name) => request.headers.get(name));
    return Response.json({ place, client: { address, cf: request.cf, url: request.url } });
  },
};
