import { DurableObject, WorkerEntrypoint } from "cloudflare:workers";

const THROWN = {
  detailed: () => Object.assign(new Error("no", { cause: new Date(0) }), { name: "Refusal", code: 7 }),
  dom: () => new DOMException("late", "TimeoutError"),
  text: () => "just text",
};

/** @param {Request} request */
async function fail({ url }) {
  await scheduler.wait(1);
  throw THROWN[new URL(url).pathname.slice(1)]();
}

export class Callee extends WorkerEntrypoint {
  fetch = fail;
  async call(url) {
    await fail({ url });
  }
}

export class Unmade extends WorkerEntrypoint {
  constructor(ctx, env) {
    super(ctx, env);
    throw new RangeError("no instance");
  }
}

export class Odd extends WorkerEntrypoint {
  fetch({ url }) {
    if (url.endsWith("/500")) return new Response("its own", { status: 500 });
    if (url.endsWith("/nothing")) return undefined;
    if (url.endsWith("/hung")) return new Promise(() => {});
    for (;;);
  }
}

export class Obj extends DurableObject {
  fetch = fail;
}

const caught = (e) => [e.name, e.message, e.code ?? null, e.cause instanceof Date, e.remote];

export default {
  async fetch(request, env) {
    const [, route, rest] = new URL(request.url).pathname.split("/");
    const url = `http://case.test/${rest}`;
    if (route === "uncaught") return env.CALLEE.fetch(url);
    if (route === "odd") return Response.json(await env.ODD.fetch(url).then(({ status }) => status, () => "throws"));
    const calls =
      route === "unmade"
        ? [env.UNMADE.fetch(url), env.UNMADE.call()]
        : [env.CALLEE.fetch(url), env.CALLEE.call(url), env.OBJECTS.getByName("a").fetch(url)];
    const outcomes = await Promise.all(calls.map((call) => call.catch(caught)));
    return Response.json(outcomes);
  },
};
