// Prints what a real Node answers.

import { builtinModules } from "node:module";
import { describe, exportsOf, probe } from "./audit.js";

// Before `_tls_common`, which would leave two of its exports unset.
process.getBuiltinModule("tls");

// `domain` comes last, since loading it changes `events`.
const names = [...builtinModules.filter((name) => !/^(node:|domain$)/.test(name)), "node:sqlite", "domain"];

const modules = {};
for (const name of names) {
  const exports = describe(name, exportsOf(process.getBuiltinModule(name)));
  modules[name] = { exports, answers: (await probe(name)).answers, unvetted: [] };
}
console.log(JSON.stringify(modules));
