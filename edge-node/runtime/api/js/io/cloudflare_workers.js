// The module `cloudflare:workers`.

import { RpcStub, RpcTarget } from "ext:io/rpc/stub.js";
import { currentStores, withStores } from "ext:web/async_context.js";
import { has } from "ext:workers/compatibility.js";
import { env as ownEnv, ownExports, waitUntil } from "ext:workers/context.js";

export { RpcStub, RpcTarget, waitUntil };

/**
 * An object that stands for another, and a function that runs code for which it stands for a third.
 * @type {(usual: () => object) => [any, (value: object, callback: () => unknown) => unknown]}
 */
function replaceable(usual) {
  const now = () => currentStores()?.get(usual) ?? usual();
  /** @type {ProxyHandler<object>} */
  const forward = {
    get: (_, name) => Reflect.get(now(), name),
    set: (_, name, value) => Reflect.set(now(), name, value),
    has: (_, name) => Reflect.has(now(), name),
    deleteProperty: (_, name) => Reflect.deleteProperty(now(), name),
    ownKeys: () => Reflect.ownKeys(now()),
    getOwnPropertyDescriptor: (_, name) => Reflect.getOwnPropertyDescriptor(now(), name),
  };
  return [new Proxy({}, forward), (value, callback) => withStores(new Map(currentStores()).set(usual, value), callback)];
}

export const [env, withEnv] = replaceable(() => (has("disallow_importable_env") ? {} : ownEnv));
export const [exports, withExports] = replaceable(() => ownExports() ?? {});

/** @type {(bindings: object, own: object, callback: () => unknown) => unknown} */
export const withEnvAndExports = (bindings, own, callback) => withEnv(bindings, () => withExports(own, callback));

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

/** Its `run` is called for each instance of the Workflow, and again whenever that wakes. */
export class WorkflowEntrypoint {
  /**
   * @param {unknown} context
   * @param {unknown} bindings
   */
  constructor(context, bindings) {
    this.ctx = context;
    this.env = bindings;
  }
}

/**
 * One instance serves all the calls to its id, from anywhere.
 * @template State
 */
export class DurableObject extends RpcTarget {
  /**
   * @param {State} state
   * @param {unknown} bindings
   */
  constructor(state, bindings) {
    super();
    this.ctx = state;
    this.env = bindings;
  }
}
