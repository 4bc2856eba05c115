// TLS, as a client. The runtime always checks the certificate, against the roots that `fetch` trusts.

import { refuse } from "ext:node/missing.js";
import { connectArguments, Socket, upgrade } from "ext:node/socket.js";

const UNSUPPORTED = ["ca", "cert", "key", "pfx", "checkServerIdentity", "secureContext", "pskCallback"];

class TLSSocket extends Socket {
  encrypted = true;
  authorized = false;
}

/** @param {any[]} args */
function connect(...args) {
  const [{ socket, timeout, ...options }, listener] = connectArguments(args);
  const unsupported = options.rejectUnauthorized === false ? "rejectUnauthorized" : UNSUPPORTED.find((name) => options[name]);
  if (unsupported) refuse(`The option ${unsupported} of tls.connect`);
  const secure = new TLSSocket(options);
  secure.once("ready", () => Object.assign(secure, { authorized: true }).emit("secureConnect"));
  if (listener) secure.once("secureConnect", listener);
  if (timeout) secure.setTimeout(timeout);
  upgrade(secure, socket ?? new Socket().connect(options), options.servername);
  return secure;
}

export default { connect, TLSSocket };
