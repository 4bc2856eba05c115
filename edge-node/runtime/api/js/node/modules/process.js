// The process that workerd describes. Many scripts name it, so it loads none of Node's own files.

import { emitter } from "ext:node/emitter.js";
import { checkFunction, wrongType } from "ext:node/errors.js";
import { refuse } from "ext:node/missing.js";
import { builtinIfAny } from "ext:node/load.js";
import { has } from "ext:workers/compatibility.js";
import { variables } from "ext:workers/context.js";

/** Whatever is put in it becomes text. @type {Record<string, string>} */
const env = new Proxy({}, { set: (all, name, value) => Reflect.set(all, name, `${value}`) });
for (const [name, value] of variables) env[name] = typeof value === "string" ? value : JSON.stringify(value);

/** @param {any} event */
function emitUncaught(event) {
  const isRejection = event.type === "unhandledrejection";
  if (isRejection && process.emit("unhandledRejection", event.reason, event.promise)) return event.preventDefault();
  const [error, origin] = isRejection ? [event.reason, "unhandledRejection"] : [event.error, "uncaughtException"];
  process.emit("uncaughtExceptionMonitor", error, origin);
  if (process.emit("uncaughtException", error, origin)) event.preventDefault();
}

/** @param {any} event */
const emitHandled = (event) => process.emit("rejectionHandled", event.promise);

/** A Worker gets no signals and never exits, so it hears only of warnings and uncaught errors. @param {unknown} type */
function watch(type) {
  if (type === "rejectionHandled") addEventListener("rejectionhandled", emitHandled);
  if (!/^(uncaughtException|unhandledRejection)/.test(String(type))) return;
  for (const name of ["error", "unhandledrejection"]) addEventListener(name, emitUncaught);
}

/** @type {(earlier?: number[]) => number[]} */
function hrtime([seconds, nanoseconds] = [0, 0]) {
  const elapsed = hrtime.bigint() - BigInt(seconds) * 1_000_000_000n - BigInt(nanoseconds);
  return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)];
}
hrtime.bigint = () => BigInt(Date.now()) * 1_000_000n;

/** Each write is one entry of the Worker's log. @type {(fd: number, level: "log" | "error") => object} */
const output = (fd, level) => ({
  ...emitter(),
  fd,
  isTTY: false,
  /** @type {(chunk: string | Uint8Array, ...rest: unknown[]) => boolean} */
  write(chunk, ...rest) {
    if (typeof rest[0] === "string" && !/^utf-?8$/i.test(rest[0])) refuse(`Logging text as ${rest[0]}`);
    console[level]("%s", typeof chunk === "string" ? chunk : new TextDecoder().decode(chunk));
    const done = rest.at(-1);
    if (typeof done === "function") queueMicrotask(() => done());
    return true;
  },
});

const process = {
  ...emitter(watch),
  arch: "x64",
  argv: ["workerd"],
  argv0: "workerd",
  debugPort: 0,
  env,
  execArgv: [],
  execPath: "",
  features: { inspector: false, require_module: false, typescript: false },
  pid: 1,
  platform: "linux",
  ppid: 0,
  release: { name: "node" },
  stderr: output(2, "error"),
  stdout: output(1, "log"),
  title: "workerd",
  version: "v22.23.4",
  versions: { node: "22.23.4" },

  cwd: () => "/bundle",
  getgid: () => 0,
  getuid: () => 0,
  hrtime,

  /** @type {(callback: Function, ...args: unknown[]) => void} */
  nextTick(callback, ...args) {
    checkFunction("callback", callback);
    queueMicrotask(() => callback(...args));
  },

  /** @param {string} name */
  getBuiltinModule(name) {
    if (typeof name !== "string") throw wrongType("id", "a string");
    return builtinIfAny(name);
  },

  /** @type {(warning: string | Error, type?: string | { type?: string, code?: string, detail?: string }, code?: string) => void} */
  emitWarning(warning, type, code) {
    if (typeof warning !== "string" && !(warning instanceof Error)) throw wrongType("warning", "a string or an Error");
    const { type: name, ...details } = typeof type === "object" ? type : { type, ...(typeof code === "string" && { code }) };
    const error = warning instanceof Error ? warning : Object.assign(new Error(warning), { name: name || "Warning" }, details);
    queueMicrotask(() => {
      console.warn("%s: %s", error.name, error.message);
      process.emit("warning", error);
    });
  },
};

// By this tag Astro takes the runtime for Node, and then answers with an iterable. So wrangler shows it only where one can be a body.
if (has("fetch_iterable_type_support")) Object.defineProperty(process, Symbol.toStringTag, { value: "process" });

export default process;
