import { AsyncLocalStorage, AsyncResource } from "node:async_hooks";
import { DurableObject, RpcTarget } from "cloudflare:workers";

const als = new AsyncLocalStorage();
const store = () => als.getStore() ?? null;
const within = (name, start) => new Promise((resolve) => als.run(name, start, () => resolve(store())));
const attempt = (call) => Promise.try(call).catch(() => "throws");
const nextMessage = (socket) => new Promise((resolve) => socket.addEventListener("message", ({ data }) => resolve(data)));

const fromGlobalScope = als.run("global", () => AsyncLocalStorage.snapshot());
const shared = Promise.withResolvers();
let kept;

class Reader extends RpcTarget {
  read() {
    return store();
  }
}

export class Obj extends DurableObject {
  fetch() {
    const [client, server] = Object.values(new WebSocketPair());
    als.run("upgrade", () => this.ctx.acceptWebSocket(server));
    return new Response(null, { status: 101, webSocket: client });
  }

  webSocketMessage(socket) {
    socket.send(JSON.stringify(store()));
  }

  sections() {
    return als.run("section", async () => [
      await this.ctx.blockConcurrencyWhile(async () => (await scheduler.wait(1), store())),
      await this.ctx.storage.transaction(async (storage) => (await storage.put("a", 1), store())),
      await this.ctx.blockConcurrencyWhile(() => als.run("inner", async () => (await scheduler.wait(1), store()))),
      store(),
    ]);
  }

  callBack(callback) {
    return als.run("callee", async () => ({ heard: await callback(), reader: new Reader() }));
  }

  read() {
    return store();
  }
}

const routes = {
  read: store,

  follows: async (env) => ({
    promise: await within("then", (done) => Promise.resolve().then(done)),
    // oxlint-disable-next-line no-thenable
    thenable: await within("thenable", async (done) => await { then: (resolve) => resolve(done()) }),
    timeout: await within("timeout", (done) => setTimeout(done, 1)),
    interval: await within("interval", (done) => {
      let count = 0;
      const id = setInterval(() => ++count === 2 && (clearInterval(id), done()), 1);
    }),
    microtask: await within("microtask", queueMicrotask),
    fetch: await als.run("fetch", async () => [await (await env.SELF.fetch("http://case.test/read")).json(), store()]),
    digest: await within("digest", (done) => crypto.subtle.digest("SHA-1", new Uint8Array(1)).then(done)),
    abort: await within("abort", (done) => {
      AbortSignal.timeout(1).addEventListener("abort", done);
      // In workerd a signal's timer alone does not keep a request alive.
      setTimeout(() => {}, 50);
    }),
    rejection: await within("rejection", (done) => {
      addEventListener("unhandledrejection", (event) => (event.preventDefault(), done()), { once: true });
      Promise.reject(new Error("unhandled"));
    }),
    pull: await within("pull", (done) => new ReadableStream({ pull: done })),
  }),

  methods: async () => {
    const other = new AsyncLocalStorage({ defaultValue: "default", name: "other" });
    const resource = als.run("resource", () => new AsyncResource("test"));
    const receiver = {
      name: "receiver",
      bound: als.run("bound", () =>
        AsyncLocalStorage.bind(function (argument) {
          return [this?.name ?? null, argument, store()];
        }),
      ),
    };
    return {
      nested: als.run(1, () => [als.run(2, store), als.exit(store), other.run(3, () => [store(), other.getStore()]), store()]),
      options: [other.name, other.getStore(), other.run(undefined, () => other.getStore() ?? null), other.exit(() => other.getStore() ?? null)],
      arguments: als.run(1, (...args) => args, 2, 3),
      bound: als.run("caller", () => receiver.bound(1)),
      resource: [resource.runInAsyncScope(store), resource.bind(store)(), als.run("static", () => AsyncResource.bind(store))()],
      empty: als.run("caller", AsyncLocalStorage.snapshot(), store),
      global: await fromGlobalScope(async () => (await scheduler.wait(1), store())),
      enterWith: await attempt(() => als.enterWith(1)),
      disable: await attempt(() => als.disable()),
    };
  },

  keep: () =>
    als.run("first", () => {
      const resource = new AsyncResource("test");
      const snapshot = AsyncLocalStorage.snapshot();
      kept = [() => snapshot(store), AsyncLocalStorage.bind(store), resource.bind(store), () => resource.runInAsyncScope(store)];
      return kept.map((call) => call());
    }),
  reuse: () => Promise.all(kept.map(attempt)),

  // One request resolves the promise that another awaits.
  resolve: () => als.run("resolver", () => (shared.resolve(), store())),
  share: (env) =>
    als.run("waiter", () => Promise.all([shared.promise.then(store), env.SELF.fetch("http://case.test/resolve").then((response) => response.json())])),

  socket: () => {
    const [client, server] = Object.values(new WebSocketPair());
    client.accept();
    const heard = within("accept", (done) => (server.accept(), server.addEventListener("message", done)));
    als.run("send", () => client.send("hello"));
    return heard.finally(() => (client.close(), server.close()));
  },

  object: async (env) => {
    const object = env.OBJECTS.getByName("one");
    const { webSocket } = await object.fetch("http://case.test/", { headers: { upgrade: "websocket" } });
    webSocket.accept();
    webSocket.send("hello");
    const message = JSON.parse(await nextMessage(webSocket));
    webSocket.close();
    const { heard, reader } = await als.run("caller", () => object.callBack(store));
    return { message, heard, later: await reader.read(), sections: await object.sections(), next: await als.run("caller", () => object.read()) };
  },
};

export default {
  fetch: async (request, env) => Response.json(await routes[new URL(request.url).pathname.slice(1)](env)),
};
