// Makes each kind of subrequest, and reports what it saw.

const STORE = "https://store.test";

const text = async (response) => (await (await response)?.text()) ?? "miss";
const json = async (response) => (await response).json();
const failure = (promise) => promise.then(String, (error) => `${error.name}: ${error.message}`);
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

/** Sends each chunk only when the last has come back, so it ends only if both bodies stream. */
async function lockstep(send) {
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  const write = (chunk) => writer.write(new TextEncoder().encode(chunk));
  const [response] = await Promise.all([send({ method: "POST", body: readable }), write("a")]);
  let seen = "";
  for await (const chunk of response.body) {
    seen += new TextDecoder().decode(chunk);
    await (seen.length < 3 ? write(seen.length) : writer.close());
  }
  return seen;
}

const checks = {
  async reuse() {
    for (let count = 0; count < 60; count++) await text(fetch(count % 2 ? STORE : "http://store.test/"));
    return "done";
  },

  async fetch() {
    const post = (query, body = "body") =>
      fetch(`${STORE}/redirect?${query}`, { method: "POST", body, headers: { authorization: "secret" } });
    const followed = await post("status=302&to=/");
    const controller = new AbortController();
    const endless = new ReadableStream({ start: (stream) => stream.enqueue(new Uint8Array(1)) });
    const begun = await fetch(`${STORE}/mirror`, { method: "POST", body: endless, signal: controller.signal });
    setTimeout(() => controller.abort(new RangeError("enough")), 1);
    const abortedBody = await failure(begun.text());
    const began = Date.now();
    await times(7, () => text(fetch(`${STORE}/slow?ms=100`)));
    return {
      seventhWaits: Date.now() - began >= 200,
      found: [followed.url, followed.redirected, await followed.json()],
      elsewhere: await json(post("status=307&to=http://store.test/")),
      manual: (await fetch(`${STORE}/redirect?status=301`, { redirect: "manual" })).status,
      loop: (await failure(post("status=307"))).split(".")[0],
      gzip: await text(fetch(`${STORE}/gzip`)),
      timeout: (await failure(fetch(`${STORE}/slow?ms=20000`, { signal: AbortSignal.timeout(1) }))).split(":")[0],
      abortedBody,
      unknown: await failure(fetch("https://nowhere.test/")),
      worker: await text(fetch("https://back.edge.test/by-url")),
      ownRoute: await text(fetch(`${STORE}/own`)),
      image: await failure(fetch(STORE, { cf: { image: { width: 10 } } })),
    };
  },

  own: async () => "front",

  async streams(env) {
    return [
      await lockstep((init) => fetch(`${STORE}/mirror`, init)),
      await lockstep((init) => fetch("http://store.test/mirror", init)),
      await lockstep((init) => env.BACK.fetch("https://any/mirror", init)),
      await lockstep((init) => env.TOOLS.mirror(new Request("https://any/", init))),
    ];
  },

  async bindings({ BACK, TOOLS }) {
    const mine = { list: [1], map: new Map([["k", 5n]]) };
    mine.self = mine;
    const back = await TOOLS.mutate(mine);
    const counter = await TOOLS.counter();
    const before = await TOOLS.disposed;
    const counts = [await counter.add(2), await counter.add(3)];
    counter[Symbol.dispose]();
    return {
      fetch: [await text(BACK.fetch("https://any/path")), await text(TOOLS.fetch("https://any/"))],
      copied: [mine.list, back.list, typeof back.map.get("k"), back.self === back],
      error: await TOOLS.fail().catch((error) => [
        error instanceof RangeError,
        error.message,
        error.code,
        error.remote,
      ]),
      getter: await TOOLS.greeting,
      hidden: [await failure(TOOLS.field), await failure(TOOLS.env.GREETING)],
      instance: (await failure(TOOLS.mutate(new URL(STORE)))).split(":")[0],
      callback: await TOOLS.callBack((number) => number * 2),
      chained: [await TOOLS.mutate({ list: [0] }).list, await TOOLS.counter().add(4)],
      stub: [...counts, (await TOOLS.disposed) - before, await failure(counter.add(1))],
      spin: (await failure(TOOLS.spin())).includes("1102"),
    };
  },

  /** The replies together take `back` far more CPU than one request may. */
  async budget({ BACK }) {
    const { webSocket } = await BACK.fetch("https://any/socket", { headers: { upgrade: "websocket" } });
    webSocket.accept();
    let replies = 0;
    webSocket.onmessage = () => webSocket.send(++replies < 500 ? "work" : "bye");
    webSocket.send("work");
    return new Promise((resolve) => (webSocket.onclose = ({ code }) => resolve([replies, code])));
  },

  async limits() {
    const [unread, sender] = Object.values(new WebSocketPair());
    sender.accept();
    const megabyte = new Uint8Array(1 << 20);
    const queue = await failure(times(100, async () => sender.send(megabyte)));
    return [unread.readyState, queue, await failure(times(1001, () => caches.default.match("https://key.test/none")))];
  },

  async put() {
    const headers = { "cache-control": "max-age=600" };
    await times(12, (key) => caches.default.put(`https://key.test/${key}`, new Response("+", { headers })));
    return "done";
  },

  async match() {
    return (await times(12, (key) => text(caches.default.match(`https://key.test/${key}`)))).join("");
  },
};

export default {
  async fetch(request, env) {
    const name = new URL(request.url).pathname.slice(1);
    if (name === "socket") return env.BACK.fetch(request);
    if (name === "proxied-socket") return fetch(`${STORE}/socket`, request);
    return Response.json(await checks[name](env).catch((error) => error.stack));
  },
};
