// The module `cloudflare:node`: it hands a Worker's requests to an `http.Server`.

import { coded } from "ext:node/errors.js";
import { Server, servers } from "ext:node/http/server.js";

/** @typedef {number | { port?: number }} Port */

/** @type {(port: Port, request: Request, env?: unknown, ctx?: unknown) => Promise<unknown>} */
export async function handleAsNodeRequest(port, request, env, ctx) {
  const number = typeof port === "object" ? port.port : port;
  const server = servers.get(Number(number));
  if (!server) throw coded(Error, "ERR_INVALID_ARG_VALUE", `Http server with port ${number} not found. Call server.listen(${number}) first.`);
  return server._answer(request, env, ctx);
}

/** @param {Port | Server} which */
export function httpServerHandler(which) {
  const port = which instanceof Server ? (which.listening ? which : which.listen()).address() : which;
  if (Object(port) === port ? !Reflect.get(Object(port), "port") : !port) throw new Error("Failed to determine port for server");
  return {
    /** @type {(request: Request, env: unknown, ctx: unknown) => Promise<unknown>} */
    fetch: (request, env, ctx) => handleAsNodeRequest(/** @type {Port} */ (port), request, env, ctx),
  };
}
