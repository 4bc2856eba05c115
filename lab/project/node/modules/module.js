import names from "node:edgelab/lib/names";
import { missingFunction, refuse } from "../missing.js";

const Module = missingFunction("module.Module");

export default Object.assign(Module, {
  Module,
  builtinModules: names,
  /** @param {string} name */
  isBuiltin: (name) => names.includes(name) || names.includes(String(name).replace(/^node:/, "")),
  // Bundles often make one as they load, and never call it.
  createRequire: () => (/** @type {string} */ name) => refuse(`Calling require("${name}") at run time`),
});
