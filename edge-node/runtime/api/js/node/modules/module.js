import { packed, requireOf } from "ext:node/load.js";
import { missingFunction } from "ext:node/missing.js";

const Module = missingFunction("module.Module");
/** @type {string[]} */
const names = packed("tables").modules;

export default Object.assign(Module, {
  Module,
  builtinModules: names,
  /** @param {string} name */
  isBuiltin: (name) => names.includes(name) || names.includes(String(name).replace(/^node:/, "")),
  createRequire: () => (/** @type {string} */ name) => requireOf(name),
});
