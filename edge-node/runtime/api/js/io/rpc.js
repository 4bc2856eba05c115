// The two ends of a call on a binding. Each call is a subrequest that carries a session.

import { op_rpc_accept, op_rpc_open } from "ext:core/ops";
import { channelLink, ENTRYPOINT, Session } from "ext:io/rpc/session.js";
import { follow, property, RpcTarget } from "ext:io/rpc/stub.js";
import { throwIfFailed } from "ext:io/subrequest.js";
import { Response } from "ext:workers/response.js";

/** The runtime alone calls these. */
const HANDLERS = /^(alarm|connect|dup|email|fetch|queue|scheduled|tail|webSocket(Close|Error|Message))$/;

/** @param {string} name */
export function refuseHandlers(name) {
  if (HANDLERS.test(name)) throw new TypeError(`'${name}' is a reserved method and cannot be called over RPC.`);
}

/**
 * @param {import("ext:core/ops").Target} target
 * @param {string} name
 */
export function remoteProperty(target, name) {
  /** @type {import("ext:io/rpc/stub.js").Capability["ask"]} */
  async function ask(path, args) {
    const [channel, outcome] = op_rpc_open(target);
    const session = new Session(channelLink(channel));
    // If the callee fails, its last answers come first, and then its response says why.
    const checked = outcome.then((answer) => throwIfFailed(answer, answer.status !== 204));
    void Promise.allSettled([checked, session.listen()]).then((ends) => {
      session.end(ends.find((end) => end.status === "rejected")?.reason);
    });
    return session.ask(ENTRYPOINT, path, args);
  }
  return property({ ask }, [name]);
}

/**
 * Answers the session that the current request is, until the caller ends it.
 * @param {object} entrypoint A class's instance, or an exported object.
 * @param {unknown} env
 * @param {unknown} context
 */
export async function answerRpc(entrypoint, env, context) {
  const session = new Session(channelLink(op_rpc_accept()), {
    async ask(path, args) {
      refuseHandlers(path[0]);
      if (entrypoint instanceof RpcTarget) return follow(entrypoint, path, args);
      // Outside a class, a function gets `env` and `ctx` as a handler does.
      if (Object.hasOwn(entrypoint, path[0]) && (path.length > 1 || args?.length !== 1)) {
        throw new TypeError(`"${path[0]}" is not a method of a WorkerEntrypoint, so it takes exactly one argument.`);
      }
      return follow(entrypoint, path, [args?.[0], env, context]);
    },
  });
  await session.listen();
  session.end();
  return new Response(null, { status: 204 });
}
