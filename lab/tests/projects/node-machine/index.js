import { AsyncLocalStorage } from "node:async_hooks";
import { tracingChannel } from "node:diagnostics_channel";
import { existsSync } from "node:fs";
import os from "node:os";
import { resolve } from "node:path";
import { Readable } from "node:stream";
import timers from "node:timers";
import { setTimeout as sleep } from "node:timers/promises";

const als = new AsyncLocalStorage();
const within = (name, start) => new Promise((done) => als.run(name, start, () => done(als.getStore())));

const routes = {
  machine: () => ({
    os: ["arch", "availableParallelism", "endianness", "homedir", "hostname", "machine", "platform", "tmpdir", "type"].map((name) => os[name]()),
    process: ["arch", "argv", "argv0", "debugPort", "execArgv", "execPath", "pid", "platform", "ppid", "title", "version"].map((name) => process[name]),
    node: [process.release.name, process.versions.node, process.features.inspector],
    folder: [process.cwd(), resolve("a"), existsSync("/etc/passwd")],
  }),

  stores: () =>
    Promise.all([
      within("nextTick", process.nextTick),
      within("immediate", setImmediate),
      within("timers", (done) => timers.setTimeout(done, 1)),
      within("promises", (done) => sleep(1).then(done)),
      within("stream", (done) => Readable.from(["a"]).on("data", done)),
      within("outer", (done) => {
        const channel = tracingChannel("case");
        channel.start.bindStore(als, ({ name }) => name);
        channel.traceSync(done, { name: "channel" });
      }),
    ]),

  async timers() {
    const heard = [];
    const ids = [1, 2, 3].map((number) => setTimeout(() => heard.push(number), 1));
    clearTimeout(ids[0]);
    clearInterval(Number(ids[1]));
    await new Promise((resolve) => setTimeout(resolve, 5));
    return [typeof ids[0], typeof ids[0].unref, heard];
  },

  // A buffer's memory holds no other buffer's bytes.
  memory: () => [Buffer.from("secret"), Buffer.from([1, 2]), Buffer.allocUnsafe(3), Buffer.concat([Buffer.alloc(4)])].map(({ buffer }) => buffer.byteLength),
};

export default {
  fetch: async (request) => Response.json(await routes[new URL(request.url).pathname.slice(1)]()),
};
