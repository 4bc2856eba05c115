import { DurableObject, env as imported, exports, withEnv, WorkerEntrypoint } from "cloudflare:workers";

export class Greeter extends WorkerEntrypoint {
  greet(name) {
    return [name, this.ctx.props];
  }
}

export class Counter extends DurableObject {
  count = 0;

  next() {
    return ++this.count;
  }
}

const routes = {
  async entrypoints(_, ctx) {
    const counter = ctx.exports.Counter.getByName("a");
    const greeter = ctx.exports.Greeter({ props: { role: "host" } });
    return [await exports.Greeter.greet("ada"), await greeter.greet("bo"), await counter.next(), await counter.next()];
  },

  env: async () => [await withEnv({ A: "2" }, async () => (await scheduler.wait(1), imported.A)), imported.A],

  version: ({ VERSION }) => [VERSION.id.length, VERSION.tag, Date.parse(VERSION.timestamp) > 0],
};

export default {
  fetch: async (request, env, ctx) => Response.json(await routes[new URL(request.url).pathname.slice(1)](env, ctx)),
};
