// Notes each piece of its work in a database. Some wait for the note `go`, so that lab/tests/work.rs can cut them off.

import { env as bindings, WorkflowEntrypoint } from "cloudflare:workers";

const env = /** @type {{ DB: D1Database, JOBS: Queue, ORDERS: Workflow, LIMITER: RateLimit }} */ (bindings);

/** @param {string} what */
const note = (what) => env.DB.prepare("INSERT INTO notes VALUES (?)").bind(what).run();

/** @param {string} what */
async function slowly(what) {
  await note(`${what} began`);
  while (!(await env.DB.prepare("SELECT 1 FROM notes WHERE what = 'go'").first())) await scheduler.wait(100);
  await note(`${what} ended`);
}

export class Order extends WorkflowEntrypoint {
  /** @type {WorkflowEntrypoint["run"]} */
  async run(_, step) {
    const price = await step.do("first", async () => (await note("first step"), 7));
    await step.do("second", () => slowly("second step"));
    return price;
  }
}

/** @type {Record<string, (key: string) => Promise<unknown>>} */
const routes = {
  async "/start"() {
    await env.JOBS.sendBatch(["a", "b", "c"].map((body) => ({ body })));
    return (await env.ORDERS.create({ id: "order" })).id;
  },
  "/status": async () => (await env.ORDERS.get("order")).status(),
  "/limited": async (key) => [Math.floor(Date.now() / 60_000), (await env.LIMITER.limit({ key })).success],
};

/** @type {ExportedHandler} */
export default {
  async fetch(request) {
    const { pathname, search } = new URL(request.url);
    return Response.json(await routes[pathname](search));
  },
  scheduled: async ({ scheduledTime }) => void (await note(`cron ${scheduledTime}`)),
  queue: async ({ messages }) => void (await Promise.all(messages.map(({ body }) => slowly(`job ${body}`)))),
};
