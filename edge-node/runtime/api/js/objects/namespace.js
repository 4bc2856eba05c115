// A Durable Object binding: it makes ids, and stubs for them.

import { op_object_namespace } from "ext:core/ops";
import { checkId, DurableObjectId, hexOf, idFromName, idOf, uniqueId } from "ext:objects/id.js";
import { stubFor } from "ext:objects/stub.js";
import { optionsOf } from "ext:stores/operation.js";

/** @typedef {{ worker: string, class: string }} Binding */
/** @typedef {{ locationHint?: string }} Options */

const HINTS = ["wnam", "enam", "sam", "weur", "eeur", "apac", "oc", "afr", "me"];

/** As on Cloudflare, a longer name makes an id, but the object does not learn it. */
const LONGEST_NAME = 1024;

class DurableObjectNamespace {
  #binding;

  /** @param {Binding} binding */
  constructor(binding) {
    this.#binding = binding;
  }

  /** Another Worker's class may be deployed after this one, so it is looked up when it is needed. */
  get #namespace() {
    return op_object_namespace(this.#binding.worker, this.#binding.class);
  }

  /** @param {string} name */
  idFromName(name) {
    if (name === undefined) throw new TypeError("idFromName() needs a name.");
    return idFromName(this.#namespace, `${name}`);
  }

  /** @param {string} hex */
  idFromString(hex) {
    return idOf(checkId(this.#namespace, `${hex}`.toLowerCase()));
  }

  /** @param {{ jurisdiction?: string }} [options] */
  newUniqueId(options) {
    this.jurisdiction(optionsOf(options).jurisdiction);
    return uniqueId(this.#namespace);
  }

  /**
   * @param {DurableObjectId} id
   * @param {Options} [options]
   */
  get(id, options) {
    if (!(id instanceof DurableObjectId)) throw new TypeError("get() takes an id. For a name, use getByName().");
    checkId(this.#namespace, hexOf(id));
    return this.#stub(id, options);
  }

  /**
   * @param {string} name
   * @param {Options} [options]
   */
  getByName(name, options) {
    return this.#stub(this.idFromName(name), options);
  }

  /**
   * @param {DurableObjectId} id
   * @param {Options} [options]
   */
  #stub(id, options) {
    const hint = optionsOf(options).locationHint ?? undefined;
    if (hint !== undefined && !HINTS.includes(hint)) {
      throw new TypeError(`"${hint}" is not a locationHint. Use one of ${HINTS.join(", ")}.`);
    }
    const name = id.name !== undefined && id.name.length <= LONGEST_NAME ? id.name : undefined;
    const { worker, class: className } = this.#binding;
    return stubFor({ object: { worker, class: className, id: hexOf(id), name, hint } }, id);
  }

  /** @param {string | null} [name] */
  jurisdiction(name) {
    if (name === undefined || name === null) return this;
    throw new Error("Jurisdictions are not supported: every object is stored at the core. Use a locationHint.");
  }

  get [Symbol.toStringTag]() {
    return "DurableObjectNamespace";
  }
}

/** @param {Binding} binding */
export function objectNamespace(binding) {
  return new DurableObjectNamespace(binding);
}
