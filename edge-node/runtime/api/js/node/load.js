// Loads Node's modules, each when it is first asked for. Most of the code is Node's own, which scripts/node-modules.js packs.

import { op_node_module } from "ext:core/ops";
import { coded } from "ext:node/errors.js";
import { complete } from "ext:node/missing.js";
import { lazily } from "ext:workers/lazy.js";

/** @param {string} path */
const ours = (path) => lazily(`ext:node/${path}`)().default;

/** @type {Map<string, { exports: any }>} */
const files = new Map();

/** One of Node's own files, or a package. As in CommonJS, a cycle sees what is exported so far. @param {string} id */
export function packed(id) {
  let module = files.get(id);
  if (!module) {
    files.set(id, (module = { exports: {} }));
    try {
      ours(`lib/${id}`)(module, module.exports, packed, builtin, (/** @type {string} */ name) => ours("internals.js")(name));
    } catch (error) {
      files.delete(id);
      throw error;
    }
  }
  return module.exports;
}

/** @type {Map<string, any>} */
const builtins = new Map();

/** A module as a Worker gets it, with every export that it has in Node. @param {string} name */
export function builtin(name) {
  if (builtins.has(name)) return builtins.get(name);
  const { source, ...nodes } = ours(`exports/${name}`);
  if (source === "packed") return packed(name);
  if (name === "sys") return builtin("util");
  const own = source === "ours" ? ours(`modules/${name}.js`) : {};
  builtins.set(name, own);
  for (const key of nodes.modules) own[key] = builtin(`${name}/${key}`);
  return complete(name, own, nodes);
}

/** @param {string} specifier */
export function builtinIfAny(specifier) {
  const name = op_node_module(specifier);
  return name === null ? undefined : builtin(name);
}

/** @param {string} specifier */
export function requireOf(specifier) {
  const module = builtinIfAny(`${specifier}`);
  if (!module) throw coded(Error, "MODULE_NOT_FOUND", `No such module "${specifier}". At run time, require() finds only Node's own.`);
  return module;
}

/** What `import` gives. Rust calls this. @param {string} specifier */
export function namespace(specifier) {
  if (specifier === "cloudflare:node") return lazily("ext:node/http/cloudflare_node.js")();
  const name = specifier.slice("node:".length);
  const module = builtin(name);
  const names = /** @type {string[]} */ (ours(`exports/${name}`).names);
  return { ...Object.fromEntries(names.map((key) => [key, module[key]])), default: module };
}
