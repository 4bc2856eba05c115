import { AsyncLocalStorage } from "node:async_hooks";

const als = new AsyncLocalStorage();
const task = (name, ms) =>
  als.run(name, async () => {
    const seen = [als.getStore()];
    await Promise.resolve();
    seen.push(als.getStore());
    await new Promise((resolve) => setTimeout(resolve, ms));
    return [...seen, als.getStore()];
  });

export default {
  async fetch() {
    const [slow, fast] = await Promise.all([task("slow", 20), task("fast", 1)]);
    return Response.json({ slow, fast, outside: als.getStore() ?? null });
  },
};
