// What `process.getBuiltinModule` finds. It is filled only for a script that has that name in it.

/** @type {Map<string, () => unknown>} Loads a module, by each of its names. */
export default new Map();
