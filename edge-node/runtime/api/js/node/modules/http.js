import { clientFor, ClientRequest } from "ext:node/http/client.js";
import { Server } from "ext:node/http/server.js";
import { packed } from "ext:node/load.js";

const { OutgoingMessage, validateHeaderName, validateHeaderValue } = packed("_http_outgoing");

export default {
  ...clientFor("http:"),
  ClientRequest,
  /** @type {(options?: object | Function, listener?: Function) => Server} */
  createServer: (options, listener) => new Server(options, listener),
  IncomingMessage: packed("_http_incoming").IncomingMessage,
  OutgoingMessage,
  Server,
  ServerResponse: packed("_http_server").ServerResponse,
  validateHeaderName,
  validateHeaderValue,
};
