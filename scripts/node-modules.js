// Packs Node's modules for `nodejs_compat` in one file, which lab/project/src/esbuild/node.rs reads.
//
//   node scripts/node-modules.js FILE
//
// Each module has every export that it has in the Node that runs this. What works is a file of
// lab/project/node/modules, or one of Node's own files that is listed below. Every other export throws when used.

import fs from "node:fs";
import { builtinModules, createRequire } from "node:module";
import path from "node:path";

const FORMAT = 2;
const OURS = "lab/project/node";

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
  /^(buffer|url|util)$/,
  /^internal\/(assert|buffer|constants|errors|fixed_queue|mime|net|querystring|util|validators)$/,
  /^internal\/(assert|events|util\/parse_args)\/\w+$/,
  /^internal\/streams\/(?!fast-utf8-stream|lazy_transform)[\w-]+$/,
  /^internal\/util\/(colors|comparisons|debuglog|diff|inspect|types)$/,
];

/** Nearly everything requires these two. They need `path` and `util` only for work that a Worker never does. */
const LEFT_OUT = { "internal/errors": ["path", "util"], "internal/util": ["path"] };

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

/** By name, without `node:`. @type {Record<string, string>} */
const sources = {};

/** @param {string} id */
const isPacked = (id) => WHOLE.includes(id) || PARTS.some((pattern) => pattern.test(id));

/** @param {string} file */
const isOurs = (file) => fs.existsSync(`${OURS}/${file}.js`);

/** @param {string} file Its path in our folder, without `.js`. */
function addOurs(file) {
  const absolute = (_, relative) => `from "node:edgelab/${path.join(path.dirname(file), relative)}"`;
  sources[`edgelab/${file}`] = fs.readFileSync(`${OURS}/${file}.js`, "utf8").replace(/from "(\..*)\.js"/g, absolute);
}

/** The code that gives one of Node's files what it requires. @type {(id: string, importer: string) => string} */
function required(id, importer) {
  if (isPacked(id) && !LEFT_OUT[importer]?.includes(id)) return `require("node:edgelab/lib/${id}")`;
  const ours = !isPacked(id) && [id, `modules/${id}`].find(isOurs);
  return ours ? `require("node:edgelab/${ours}")` : `require("node:edgelab/internals")("${id}")`;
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
    .replace(/require\('([^']+)'\)/g, (_, other) => required(other, id))
    // By this Node means "has crypto".
    .replaceAll("process.versions.openssl", "true")
    // workerd resolves a relative path from the root, whatever `process.cwd()` says.
    .replaceAll("process.cwd()", '"/"');
  const given = 'primordials = require("node:edgelab/lib/primordials"), process = require("node:edgelab/modules/process")';
  sources[`edgelab/lib/${id}`] = `"use strict"; const ${given};\n${code}\n${ENDINGS[id] ?? ""}`;
}

/** As JSON, which cannot say `Infinity`. @type {(value: unknown) => string} */
function literal(value) {
  if (Object(value) !== value || Array.isArray(value)) return value === Infinity ? "Infinity" : JSON.stringify(value);
  return `{ ${Object.entries(value).map(([key, item]) => `"${key}": ${literal(item)}`)} }`;
}

/** Code that gives `$own` each export of Node's that it lacks. @type {(name: string, real: any, keys: string[]) => string} */
function completion(name, real, keys) {
  const [functions, objects, constants, imports] = [[], [], [], []];
  for (const key of keys) {
    const value = real[key];
    if (names.includes(`${name}/${key}`)) {
      imports.push(`import $${key} from "node:${name}/${key}";`);
      constants.push(`${key}: $${key}`);
    } else if (typeof value === "symbol") {
      constants.push(`${key}: Symbol(${JSON.stringify(value.description)})`);
    } else if (Object(value) !== value || TABLES.includes(key)) {
      constants.push(`${key}: ${literal(value)}`);
    } else {
      (typeof value === "function" ? functions : objects).push(`"${key}"`);
    }
  }
  return `${imports.join(" ")} import { complete } from "node:edgelab/missing";
    complete("${name}", $own, { functions: [${functions}], objects: [${objects}], constants: { ${constants} } });`;
}

/** The module that a Worker imports. @param {string} id Its name in Node. */
function addPublic(id) {
  const [name, real] = [id.replace("node:", ""), require(id)];
  const isPrivateState = (key) => key.startsWith("_") && Object(real[key]) !== real[key];
  const isEveryFunctions = (key) => typeof real === "function" && key in function () {};
  const keys = Object.getOwnPropertyNames(real).filter((key) => !isPrivateState(key) && !isEveryFunctions(key));
  const exported = [...keys, ...(REMOVED[name] ?? [])];
  const ours = isOurs(`modules/${name}`) ? `import $own from "node:edgelab/modules/${name}";` : "const $own = {};";
  sources[name] = [
    // These two require each other, and Node always begins with `stream`.
    name === "stream/promises" ? 'import "node:stream";' : "",
    WHOLE.includes(name) ? `import $own from "node:edgelab/lib/${name}";` : ours + completion(name, real, keys),
    `const { ${exported.map((key) => `${key}: $_${key}`)} } = $own;`,
    `export { $own as default, ${exported.map((key) => `$_${key} as ${key}`)} };`,
  ].join("\n");
}

/** Only timers replace a global. @type {(name: string, module: string, exported?: string) => string} */
const setter = (name, module, exported = name) =>
  `import { ${exported} as value } from "node:${module}"; globalThis.${name} ${/Timeout|Interval/.test(name) ? "=" : "??="} value;`;

const loaders = names.map((id) => {
  const name = id.replace("node:", "");
  return `for (const name of ["${id}", "node:${name}"]) builtins.set(name, () => require("node:${name}"));`;
});

Object.assign(sources, {
  "edgelab/globals/global": "globalThis.global ??= globalThis;",
  "edgelab/globals/Buffer": setter("Buffer", "buffer"),
  "edgelab/globals/process": setter("process", "process", "default"),
  "edgelab/globals/getBuiltinModule": ['import builtins from "node:edgelab/builtins";', ...loaders].join("\n"),
  "edgelab/lib/names": `module.exports = ${JSON.stringify(names)};`,
  // It reads the built-ins from `globalThis`, where an old compatibility date leaves two of them out.
  "edgelab/lib/primordials": `const primordials = exports;
    const globalThis = { __proto__: self, ...require("node:edgelab/runtime").weakClasses };
    ${natives["internal/per_context/primordials"]}`,
});
for (const name of Object.keys(require("node:timers")).filter((key) => key !== "promises")) {
  sources[`edgelab/globals/${name}`] = setter(name, "timers");
}
for (const file of fs.globSync("**/*.js", { cwd: OURS })) addOurs(file.replace(/\.js$/, ""));
Object.keys(natives).filter(isPacked).forEach(addNodes);
// Node leaves two of its exports unset if `_tls_common` is loaded first.
require("node:tls");
names.forEach(addPublic);
sources.sys = 'export * from "node:util"; export { default } from "node:util";';

const [file] = process.argv.slice(2);
fs.writeFileSync(`${file}.part`, JSON.stringify({ format: FORMAT, sources }));
fs.renameSync(`${file}.part`, file);
