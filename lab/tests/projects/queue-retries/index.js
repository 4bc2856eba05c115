let heard = [];

async function all(count) {
  while (heard.length < count) await scheduler.wait(20);
  const sorted = heard.sort();
  heard = [];
  return sorted;
}

const routes = {
  async retries({ JOBS }) {
    await JOBS.sendBatch(["fine", "once", "acked", "throws"].map((body) => ({ body })));
    return all(8);
  },

  async formats({ JOBS }) {
    await JOBS.send(new Map([[1, 2]]), { contentType: "v8" });
    await JOBS.send(new Date(0));
    await JOBS.send("text", { contentType: "text", delaySeconds: 1 });
    const refusals = [JOBS.send(), JOBS.send(1, { contentType: "text" }), JOBS.send("x".repeat(200_000)), JOBS.sendBatch([])];
    return [(await Promise.allSettled(refusals)).map(({ status }) => status), await all(3)];
  },
};

export default {
  fetch: async (request, env, ctx) => Response.json(await routes[new URL(request.url).pathname.slice(1)](env, ctx)),

  queue({ queue, messages }) {
    for (const message of messages) {
      const { body, attempts } = message;
      heard.push(`${queue} ${body} ${attempts}`);
      if (queue === "dead") continue;
      if (body === "once" && attempts === 1) message.retry();
      if (body === "acked") message.ack();
      if (body === "acked" || body === "throws") throw new Error("on purpose");
    }
  },
};
