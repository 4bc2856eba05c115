import { AsyncLocalStorage } from "node:async_hooks";

const user = new AsyncLocalStorage();
let requests = 0;

export default {
  async fetch(request) {
    const { pathname } = new URL(request.url);
    requests++;
    // A stopped turn runs no `finally`.
    if (pathname === "/spin") user.run("ann", () => { for (;;); });
    if (pathname === "/unclosed") user.withScope("bob");
    const atOnce = user.getStore() ?? null;
    await scheduler.wait(1);
    return Response.json([requests, atOnce, user.getStore() ?? null]);
  },
};
