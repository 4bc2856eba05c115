// Packs Node's modules for `nodejs_compat` in one file, which the runtime embeds. js/node/load.js there loads them.
//
//   node scripts/node-modules.js FILE
//
// Each module has every export that it has in the Node that runs this. What works is a file of
// js/node/modules, or one of Node's own files that is listed below. Every other export throws when used.

import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { builtinModules, createRequire } from "node:module";

const OURS = "edge-node/runtime/api/js/node/modules";

/** What is bundled from npm, by the name that the runtime asks for. */
const PACKAGES = {
  ciphers: 'export { cbc, ecb } from "@noble/ciphers/aes.js"; export { chacha20poly1305 } from "@noble/ciphers/chacha.js";',
  hashes: ["hkdf", "hmac", "legacy", "pbkdf2", "sha2", "sha3"].map((file) => `export * from "@noble/hashes/${file}.js";`).join(""),
  memfs: 'export { memfs } from "memfs";',
  pako: 'export * from "pako";',
};

/** Modules that are Node's own, whole. */
const WHOLE = [
  "assert",
  "assert/strict",
  "diagnostics_channel",
  "events",
  "path",
  "path/posix",
  "path/win32",
  "punycode",
  "querystring",
  "stream",
  "stream/consumers",
  "stream/promises",
  "util/types",
];

/** Node's other files that may be packed. What these require beyond the list comes from internals.js, or throws. */
const PARTS = [
  /^(buffer|url|util|zlib|_http_(common|incoming|outgoing|server))$/,
  /^internal\/(assert|buffer|constants|errors|fixed_queue|freelist|http|mime|net|querystring|util|validators|webstreams\/adapters)$/,
  /^internal\/(assert|events|util\/parse_args)\/\w+$/,
  /^internal\/streams\/(?!fast-utf8-stream)[\w-]+$/,
  /^internal\/util\/(colors|comparisons|debuglog|diff|inspect|types)$/,
];

/** Exports that are plain data, and so are copied from Node, like its numbers and strings. */
const TABLES = ["codes", "constants", "METHODS", "STATUS_CODES"];

/** Exports that Node no longer has. */
const REMOVED = {
  buffer: ["SlowBuffer"],
  util: "Boolean Buffer Date Error Function Null NullOrUndefined Number Object Primitive RegExp String Symbol Undefined"
    .split(" ")
    .map((type) => `is${type}`),
};

/** The text of each of Node's own files. @type {Record<string, string>} */
const natives = process.binding("natives");
// Loading every module would warn of each old or experimental one.
process.removeAllListeners("warning");
const require = createRequire(import.meta.url);
const names = builtinModules.filter((name) => !name.startsWith("node:") || name === "node:sqlite");

/** ES modules, by their specifiers. @type {Record<string, string>} */
const sources = {};

/** @param {string} id */
const isPacked = (id) => WHOLE.includes(id) || PARTS.some((pattern) => pattern.test(id));

/** The code that gives a file what it requires. @param {string} id */
function required(id) {
  const name = id.replace("node:", "");
  return `${isPacked(name) ? "$packed" : names.includes(name) ? "$builtin" : "$internal"}("${name}")`;
}

/** The brackets have V8 compile it at once. @type {(id: string, code: string) => void} */
function addPacked(id, code) {
  const ascii = code.replace(/[^\0-~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  sources[`ext:node/lib/${id}`] = `export default (function (module, exports, $packed, $builtin, $internal) { ${ascii}\n});`;
}

/** What Node does as it starts, and what a Worker needs changed, by the file that must end with it. */
const ENDINGS = {
  // Node cuts small buffers from one pool, where each one's `.buffer` would show the bytes of other requests.
  buffer: "Buffer.poolSize = 0;",
  "internal/util/debuglog": "initializeDebugEnv(process.env.NODE_DEBUG);",
};

/** Node makes a class for each of its 400 errors as it starts. This keeps those that a packed file names. @param {string} code */
function withUsedErrors(code) {
  const definitions = /^E\(\s*'(\w+)'[^]*?\);\n(?=\n*[^\s})])/gm;
  const packed = Object.keys(natives).filter(isPacked);
  const used = new Set(packed.flatMap((id) => natives[id].replace(definitions, "").match(/\b[A-Z][A-Z_0-9]+\b/g)));
  return code.replace(definitions, (definition, name) => (used.has(name) ? definition : ""));
}

/** Node gives each of its files `primordials`, `process`, `require` and `internalBinding`. @param {string} id */
function addNodes(id) {
  const code = (id === "internal/errors" ? withUsedErrors(natives[id]) : natives[id])
    .replace(/(defineLazyProperties\(\s*module\.exports,\s*)('[^']+')/g, "$1() => require($2)")
    .replace(/internalBinding\('(\w+)'\)/g, "require('bindings/$1')")
    .replace(/require\('([^']+)'\)/g, (_, other) => required(other))
    // By this Node means "has crypto".
    .replaceAll("process.versions.openssl", "true")
    // workerd resolves a relative path from the root, whatever `process.cwd()` says.
    .replaceAll("process.cwd()", '"/"');
  // These two require each other, and Node always begins with `stream`.
  const first = id === "stream/promises" ? '$packed("stream");' : "";
  addPacked(id, `const primordials = $packed("primordials"), process = $builtin("process"); ${first}${code}\n${ENDINGS[id] ?? ""}`);
}

/** @type {(id: string, entry: string) => void} */
function addPackage(id, entry) {
  const options = ["--bundle", "--format=cjs", "--platform=node", "--minify-whitespace", "--legal-comments=none", "--log-level=error"];
  const code = execFileSync("esbuild", options, { input: entry, encoding: "utf8", maxBuffer: 1 << 24 });
  const given = 'const process = $builtin("process"), { Buffer } = $builtin("buffer"), { setImmediate } = $builtin("timers");';
  addPacked(id, `${given} { ${code.replace(/\brequire\("(?:node:)?([\w/]+)"\)/g, '$builtin("$1")')} }`);
}

/** As JSON, which cannot say `Infinity`. @type {(value: unknown) => string} */
function literal(value) {
  if (Object(value) !== value || Array.isArray(value)) return value === Infinity ? "Infinity" : JSON.stringify(value);
  return `{ ${Object.entries(value).map(([key, item]) => `"${key}": ${literal(item)}`)} }`;
}

/** What a module has in Node, and where ours comes from. @param {string} id Its name in Node. */
function addExports(id) {
  const [name, real] = [id.replace("node:", ""), require(id)];
  const isPrivateState = (key) => key.startsWith("_") && Object(real[key]) !== real[key];
  const isEveryFunctions = (key) => typeof real === "function" && key in function () {};
  const keys = Object.getOwnPropertyNames(real).filter((key) => !isPrivateState(key) && !isEveryFunctions(key));
  const source = WHOLE.includes(name) ? "packed" : fs.existsSync(`${OURS}/${name}.js`) ? "ours" : "none";
  const [modules, functions, objects, constants] = [[], [], [], []];
  for (const key of source === "packed" ? [] : keys) {
    const value = real[key];
    if (names.includes(`${name}/${key}`)) modules.push(key);
    else if (typeof value === "symbol") constants.push(`"${key}": Symbol(${JSON.stringify(value.description)})`);
    else if (Object(value) !== value || TABLES.includes(key)) constants.push(`"${key}": ${literal(value)}`);
    else (typeof value === "function" ? functions : objects).push(key);
  }
  const lists = JSON.stringify({ source, names: [...keys, ...(REMOVED[name] ?? [])], modules, functions, objects });
  sources[`ext:node/exports/${name}`] = `export default { ...${lists}, constants: { ${constants} } };`;
}

addPacked("tables", `module.exports = ${literal({ modules: names, zlib: require("node:zlib").constants })};`);
addPacked("primordials", `const primordials = exports, globalThis = $internal("globals"); ${natives["internal/per_context/primordials"]}`);
Object.keys(natives).filter(isPacked).forEach(addNodes);
for (const [id, entry] of Object.entries(PACKAGES)) addPackage(id, entry);
// Node leaves two of its exports unset if `_tls_common` is loaded first.
require("node:tls");
names.forEach(addExports);

const [file] = process.argv.slice(2);
fs.writeFileSync(`${file}.part`, JSON.stringify(sources));
fs.renameSync(`${file}.part`, file);
