// Files in memory, by memfs. Each request has its own: an empty /tmp, and the Worker's files in /bundle.

import { op_own_files, op_request_own } from "ext:core/ops";
import { builtin, packed } from "ext:node/load.js";

/** @typedef {{ fs?: any, hasBundle?: boolean }} Files */

/** Those of the global scope. @type {Files} */
const startUp = {};

/** @param {any} fs */
function addBundle(fs) {
  const path = builtin("path");
  for (const [name, contents] of op_own_files()) {
    fs.mkdirSync(path.dirname(`/bundle/${name}`), { recursive: true });
    fs.writeFileSync(`/bundle/${name}`, contents);
  }
  for (const name of ["", ...fs.readdirSync("/bundle", { recursive: true })]) {
    fs.chmodSync(`/bundle/${name}`, fs.statSync(`/bundle/${name}`).isDirectory() ? 0o555 : 0o444);
  }
}

/** The bundle is copied only for a call that may name it. @param {unknown[]} args */
export function filesFor(args) {
  const files = op_request_own(/** @type {Files} */ ({})) ?? startUp;
  const fs = (files.fs ??= packed("memfs").memfs({ "/tmp": null, "/bundle": null }, "/bundle").fs);
  if (!files.hasBundle && typeof args[0] !== "number" && !/^\/tmp(?!.*\.\.)/.test(`${args[0]}`)) {
    files.hasBundle = true;
    addBundle(fs);
  }
  return fs;
}

export const VERBS = `access appendFile chmod chown copyFile cp lchown link lstat lutimes mkdir mkdtemp open opendir readdir
  readFile readlink realpath rename rm rmdir stat symlink truncate unlink utimes writeFile`.split(/\s+/);
const ON_DESCRIPTORS = "close exists fchmod fchown fdatasync fstat fsync ftruncate futimes read readv write writev".split(" ");
const NAMES = [...[...VERBS, ...ON_DESCRIPTORS].flatMap((verb) => [verb, `${verb}Sync`]), "createReadStream", "createWriteStream"];

/** @type {Record<string, any>} */
const fs = Object.fromEntries(NAMES.map((name) => [name, (/** @type {unknown[]} */ ...args) => filesFor(args)[name](...args)]));
for (const name of ["realpath", "realpathSync"]) fs[name].native = fs[name];

export default fs;
