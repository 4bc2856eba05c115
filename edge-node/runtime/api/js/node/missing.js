// Stands in for what edgelab lacks. Packages import far more than they use, so only a use throws.

import { coded } from "ext:node/errors.js";

/** @type {(name: string) => never} */
export function refuse(name) {
  throw coded(Error, "ERR_METHOD_NOT_IMPLEMENTED", `${name} is not implemented in edgelab.`);
}

/** It is no arrow function, so that a class may extend it. @param {string} name */
export const missingFunction = (name) =>
  function () {
    refuse(name);
  };

/** @param {string} name */
export function missingObject(name) {
  const traps = ["get", "set", "has", "ownKeys", "defineProperty", "deleteProperty", "getOwnPropertyDescriptor"];
  return new Proxy({}, Object.fromEntries(traps.map((trap) => [trap, () => refuse(name)])));
}

/**
 * Gives a module each export of Node's that it lacks.
 * @param {string} module
 * @param {Record<string, unknown>} exports
 * @param {{ functions: string[], objects: string[], constants: Record<string, unknown> }} nodes
 */
export function complete(module, exports, { functions, objects, constants }) {
  for (const name of functions) exports[name] ??= missingFunction(`${module}.${name}`);
  for (const name of objects) exports[name] ??= missingObject(`${module}.${name}`);
  for (const name in constants) if (!(name in exports)) exports[name] = constants[name];
  return exports;
}
