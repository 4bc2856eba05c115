// What the runtime gives these modules: edge-node/runtime/api/js/web/node.js.

/**
 * @typedef {object} Runtime
 * @property {[name: string, value: unknown][]} variables
 * @property {Record<string, Function>} weakClasses
 * @property {() => number} currentRequest
 * @property {() => Stores} currentStores
 * @property {(stores: Stores) => void} setStores
 * @property {<T>(stores: Stores, start: () => T) => T} withStores
 * @property {(hash: string, data: Uint8Array) => Uint8Array} digest
 * @property {(hash: string, key: Uint8Array, data: Uint8Array) => Uint8Array} hmac
 * @property {(hash: string, password: Uint8Array, salt: Uint8Array, iterations: number, length: number) => Uint8Array} pbkdf2
 * @property {Record<string, (value: unknown) => boolean>} types
 * @property {(value: object) => string} constructorName
 * @property {(value: object, filter: number) => PropertyKey[]} nonIndexKeys
 * @property {(iterator: object, tellsIfPairs?: boolean) => unknown[]} previewEntries
 * @property {(promise: Promise<unknown>) => [state: number, result: unknown]} promiseDetails
 * @property {(value: unknown) => [target: object, handler: object] | null} proxyDetails
 */

/** @typedef {ReadonlyMap<object, unknown> | undefined} Stores Each `AsyncLocalStorage`'s, never changed once made. */

export default /** @type {Runtime} */ (Reflect.get(globalThis, Symbol.for("edgelab.node")));
