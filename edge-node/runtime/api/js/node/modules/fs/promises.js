import { filesFor, VERBS } from "ext:node/modules/fs.js";

export default Object.fromEntries(VERBS.map((name) => [name, async (/** @type {unknown[]} */ ...args) => filesFor(args).promises[name](...args)]));
