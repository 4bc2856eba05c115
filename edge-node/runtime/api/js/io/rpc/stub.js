// What a caller holds: stubs, their properties, and the promises that calls return.

/**
 * An object that is somewhere else.
 * @typedef {object} Capability
 * @property {(path: string[], args?: unknown[]) => Promise<any>} ask Calls what is at `path`; with no `args`, reads it.
 * @property {() => Capability} [dup] Another hold on it, which is released apart from this one.
 * @property {() => void} [release]
 */

/** An object of a class that extends this is passed as a stub, not copied. */
export class RpcTarget {}

/** @type {WeakMap<object, Capability>} */
export const capabilities = new WeakMap();

/** Properties and promises, which stand for a value that has yet to arrive. @type {WeakSet<object>} */
const awaitables = new WeakSet();

/**
 * A function with any property, each of which is another step along `path`.
 * @param {Capability} capability
 * @param {string[]} path
 * @param {Record<PropertyKey, unknown>} own The few properties that are not remote.
 * @returns {any}
 */
function proxy(capability, path, own) {
  return new Proxy(() => {}, {
    get(_, name) {
      if (Object.hasOwn(own, name)) return own[name];
      return typeof name === "string" ? property(capability, [...path, name]) : undefined;
    },
    apply: (_, __, args) => promised(capability.ask(path, args)),
    getPrototypeOf: () => (own.dup ? RpcStub.prototype : Object.prototype),
  });
}

/**
 * @param {Capability} capability
 * @param {string[]} path
 * @param {() => Promise<any>} value
 */
function awaitable(capability, path, value) {
  const result = proxy(capability, path, {
    // oxlint-disable-next-line no-thenable
    then: (/** @type {any[]} */ ...handlers) => value().then(...handlers),
    catch: (/** @type {any} */ handler) => value().catch(handler),
    finally: (/** @type {any} */ handler) => value().finally(handler),
    [Symbol.dispose]: () =>
      void (
        path.length === 0 &&
        value().then(
          (it) => it?.[Symbol.dispose]?.(),
          () => {},
        )
      ),
  });
  awaitables.add(result);
  return result;
}

/**
 * @param {Capability} capability
 * @param {string[]} path
 */
export function property(capability, path) {
  return awaitable(capability, path, () => capability.ask(path));
}

/**
 * A call's result, which can be used before it is awaited: `await stub.user().name`.
 * @param {Promise<any>} result
 */
function promised(result) {
  return awaitable({ ask: async (path, args) => follow(await result, path, args) }, [], () => result);
}

/**
 * Reads or calls what is at `path` from `value`, as far as a remote caller may.
 * @param {any} value
 * @param {string[]} path
 * @param {unknown[]} [args]
 * @returns {Promise<unknown>}
 */
export async function follow(value, path, args) {
  let holder;
  for (const [step, name] of path.entries()) {
    const capability = capabilities.get(value);
    if (capability) return capability.ask(path.slice(step), args);
    if (!isExposed(value, name)) throw new TypeError(`The RPC receiver does not implement the method "${name}".`);
    holder = value;
    value = await holder[name];
  }
  if (!args) return value;
  if (typeof value !== "function") throw new TypeError(`"${path.at(-1)}" is not a function.`);
  return Reflect.apply(value, holder, args);
}

/**
 * A class shows its methods and getters, and hides its fields. Plain data shows everything of its own.
 * @param {any} value
 * @param {string} name
 */
function isExposed(value, name) {
  if (Object(value) !== value || name in Object.prototype) return false;
  return value instanceof RpcTarget ? name in value && !Object.hasOwn(value, name) : Object.hasOwn(value, name);
}

/** @param {Capability} capability */
export function stubOf(capability) {
  let disposed = false;
  const live = () => {
    if (disposed) throw new Error("RPC stub used after being disposed.");
    return capability;
  };
  /** @type {Required<Capability>} */
  const guarded = {
    ask: async (path, args) => live().ask(path, args),
    dup: () => live().dup?.() ?? capability,
    release() {
      if (!disposed) capability.release?.();
      disposed = true;
    },
  };
  const stub = proxy(guarded, [], {
    // oxlint-disable-next-line no-thenable
    then: undefined,
    dup: () => stubOf(guarded.dup()),
    [Symbol.dispose]: guarded.release,
  });
  capabilities.set(stub, guarded);
  return stub;
}

/**
 * A capability that counts the holds on it.
 * @param {Capability["ask"]} ask
 * @param {() => void} onLastRelease
 */
export function counted(ask, onLastRelease) {
  let holds = 1;
  /** @type {Capability} */
  const capability = {
    ask,
    dup() {
      holds++;
      return capability;
    },
    release() {
      if (--holds === 0) onLastRelease();
    },
  };
  return capability;
}

/**
 * A new hold on a stub's object, or on a function or an RpcTarget of this isolate.
 * @param {any} value
 * @returns {Capability}
 */
export function holdOn(value) {
  const capability = capabilities.get(value);
  if (capability) return capability.dup?.() ?? capability;
  if (awaitables.has(value)) return { ask: async (path, args) => follow(await value, path, args) };
  return counted(
    (path, args) => follow(value, path, args),
    () => value[Symbol.dispose]?.(),
  );
}

export class RpcStub {
  /** @param {object} target */
  constructor(target) {
    return stubOf(holdOn(target));
  }
}
