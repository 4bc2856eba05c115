import { packed } from "ext:node/load.js";

const lib = packed("zlib");

export default Object.fromEntries(Object.entries(lib).filter(([name]) => !/[zZ]std|Zip|^zip/.test(name)));
