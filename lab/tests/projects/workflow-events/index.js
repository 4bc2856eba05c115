import { WorkflowEntrypoint } from "cloudflare:workers";
import { NonRetryableError } from "cloudflare:workflows";

export class Flow extends WorkflowEntrypoint {
  async run({ payload }, step) {
    const config = { retries: { limit: 3, delay: 10, backoff: "constant" } };
    const attempts = await step.do("flaky", config, async ({ attempt }) => {
      if (payload.isFatal) throw new NonRetryableError("for good");
      if (attempt < 3) throw new Error("not yet");
      return attempt;
    });
    const spent = await step.do("hopeless", config, async () => null.a).catch(() => "spent");
    await step.sleep("nap", 10);
    const event = await step.waitForEvent("approval", { type: "approved" });
    return [attempts, spent, event.type, event.payload];
  }
}

async function ended(instance) {
  for (;;) {
    const { status, output = null } = await instance.status();
    if (["complete", "errored", "terminated"].includes(status)) return { status, output };
    await scheduler.wait(20);
  }
}

const routes = {
  async whole({ FLOWS }) {
    const instance = await FLOWS.create({ params: {} });
    await instance.sendEvent({ type: "approved", payload: { by: "ada" } });
    return ended(instance);
  },

  fatal: async ({ FLOWS }) => ended(await FLOWS.create({ params: { isFatal: true } })),

  async ended({ FLOWS }) {
    const [instance] = await FLOWS.createBatch([{ id: "a", params: {} }]);
    await instance.terminate();
    return [await ended(await FLOWS.get("a")), await FLOWS.get("b").catch((error) => error.message)];
  },
};

export default {
  fetch: async (request, env, ctx) => Response.json(await routes[new URL(request.url).pathname.slice(1)](env, ctx)),
};
