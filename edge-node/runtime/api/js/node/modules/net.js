import { packed } from "ext:node/load.js";
import { connectArguments, Socket } from "ext:node/socket.js";

const { isIP, isIPv4, isIPv6 } = packed("internal/net");

/** @param {any[]} args */
const connect = (...args) => new Socket(connectArguments(args)[0]).connect(...args);

export default { connect, createConnection: connect, isIP, isIPv4, isIPv6, Socket, Stream: Socket };
