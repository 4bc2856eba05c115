// What a module's exports do, in a form that Node's and a Worker's can be compared in.

import { PROBES } from "./probes.js";

/** workerd's answers are expected of these, and projects/node-machine has them. */
const MACHINE = { process: ["arch", "argv0", "debugPort", "execPath", "pid", "ppid", "title", "version"] };

const TABLES = ["codes", "constants", "METHODS", "STATUS_CODES"];

/** Even those that are not enumerable, but not a function's `name` and the like, nor Node's private counts and flags. */
export const exportsOf = (module) =>
  Object.getOwnPropertyNames(module).filter(
    (key) => !(typeof module === "function" && key in function () {}) && !(key.startsWith("_") && Object(module[key]) !== module[key]),
  );

/** Gives each probe's answer, and the exports that the probes took. @param {string} name */
export async function probe(name) {
  const taken = new Set();
  const module = process.getBuiltinModule(name);
  const watched = new Proxy(module, { get: (_, key) => (taken.add(key), module[key]) });
  const answers = {};
  for (const [title, run] of Object.entries(PROBES[name] ?? {})) answers[title] = await run(watched);
  return { answers, taken };
}

/** Each export that is plain data, and the type of each other. @param {string} name @param {string[]} keys */
export function describe(name, keys) {
  const module = process.getBuiltinModule(name);
  const isData = (key) => TABLES.includes(key) || !["function", "object", "symbol"].includes(typeof module[key]);
  const isCompared = (key) => isData(key) && !MACHINE[name]?.includes(key);
  return Object.fromEntries(keys.map((key) => [key, isCompared(key) ? (module[key] ?? null) : typeof module[key]]));
}

/** The functions and objects that no probe took, and that do not throw either. Never ask this of Node. */
export function unvetted(name, taken) {
  const module = process.getBuiltinModule(name);
  const refuses = (use) => {
    try {
      use();
    } catch (error) {
      return error.message.endsWith("is not implemented in edgelab.");
    }
    return false;
  };
  const isSound = (key, value) => {
    if (taken.has(key) || TABLES.includes(key) || Object(value) !== value) return true;
    if (value === process.getBuiltinModule(`${name}/${key}`)) return true;
    return typeof value === "function" ? refuses(value) : refuses(() => value.any);
  };
  return exportsOf(module).filter((key) => !isSound(key, module[key]));
}
