import fs from "node:fs";
import { readFile } from "node:fs/promises";

const code = (work) => Promise.try(work).then(() => "no error", (error) => error.code);

const routes = {
  async temporary() {
    const before = fs.readdirSync("/tmp");
    fs.mkdirSync("/tmp/a/b", { recursive: true });
    fs.writeFileSync("/tmp/a/b/c.txt", "é");
    return [before, await readFile("/tmp/a/b/c.txt", "utf8"), fs.statSync("/tmp/a/b/c.txt").size];
  },

  outside: async () => [await code(() => fs.readFileSync("/etc/passwd")), fs.readdirSync("/bundle").length > 0],
};

export default {
  fetch: async (request, env, ctx) => Response.json(await routes[new URL(request.url).pathname.slice(1)](env, ctx)),
};
