// Errors with Node's codes. Node's own file of them is too large for a Worker that needs only `process`.

/** @type {(Type: ErrorConstructor, code: string, message: string, options?: ErrorOptions) => Error} */
export const coded = (Type, code, message, options) => Object.assign(new Type(message, options), { code });

/** @type {(name: string, expected: string) => Error} */
export const wrongType = (name, expected) =>
  coded(TypeError, "ERR_INVALID_ARG_TYPE", `The "${name}" argument must be ${expected}.`);

/** @type {(name: string, value: unknown) => void} */
export function checkFunction(name, value) {
  if (typeof value !== "function") throw wrongType(name, "a function");
}

/** @type {(name: string, value: number, least: number, most: number) => void} */
export function checkInteger(name, value, least, most) {
  if (typeof value !== "number") throw wrongType(name, "a number");
  if (Number.isInteger(value) && value >= least && value <= most) return;
  throw coded(RangeError, "ERR_OUT_OF_RANGE", `"${name}" must be an integer from ${least} to ${most}, not ${value}.`);
}
