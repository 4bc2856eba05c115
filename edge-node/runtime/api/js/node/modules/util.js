import buffer from "ext:node/modules/buffer.js";
import { packed } from "ext:node/load.js";

const lib = packed("util");

/** Those of Node's that need nothing that edgelab lacks. */
const WORKING = [
  "_extend",
  "callbackify",
  "debug",
  "debuglog",
  "deprecate",
  "diff",
  "format",
  "formatWithOptions",
  "inherits",
  "inspect",
  "isArray",
  "isDeepStrictEqual",
  "MIMEParams",
  "MIMEType",
  "parseArgs",
  "promisify",
  "stripVTControlCharacters",
  "styleText",
  "TextDecoder",
  "TextEncoder",
  "toUSVString",
  "types",
];

/** Node has removed these, but packages call them, and Workers have long had them. @type {Record<string, (value: unknown) => boolean>} */
const REMOVED = {
  isBoolean: (value) => typeof value === "boolean",
  isBuffer: buffer.Buffer.isBuffer,
  isDate: lib.types.isDate,
  isError: (value) => value instanceof Error || lib.types.isNativeError(value),
  isFunction: (value) => typeof value === "function",
  isNull: (value) => value === null,
  isNullOrUndefined: (value) => value === null || value === undefined,
  isNumber: (value) => typeof value === "number",
  isObject: (value) => value !== null && typeof value === "object",
  isPrimitive: (value) => Object(value) !== value,
  isRegExp: lib.types.isRegExp,
  isString: (value) => typeof value === "string",
  isSymbol: (value) => typeof value === "symbol",
  isUndefined: (value) => value === undefined,
};

export default { ...Object.fromEntries(WORKING.map((name) => [name, lib[name]])), ...REMOVED };
