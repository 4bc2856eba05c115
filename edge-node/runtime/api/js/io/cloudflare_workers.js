// The module `cloudflare:workers`.

import { RpcStub, RpcTarget } from "ext:io/rpc/stub.js";
import { has } from "ext:workers/compatibility.js";
import { env as ownEnv, waitUntil } from "ext:workers/context.js";

export { RpcStub, RpcTarget, waitUntil };

export const env = has("disallow_importable_env") ? {} : ownEnv;

/** Each request and each RPC session gets an instance of its own. */
export class WorkerEntrypoint extends RpcTarget {
  /**
   * @param {unknown} context
   * @param {unknown} bindings
   */
  constructor(context, bindings) {
    super();
    this.ctx = context;
    this.env = bindings;
  }
}

/** One instance serves all the calls to its id, from anywhere. */
export class DurableObject extends RpcTarget {
  /**
   * @param {unknown} state
   * @param {unknown} bindings
   */
  constructor(state, bindings) {
    super();
    this.ctx = state;
    this.env = bindings;
  }
}
