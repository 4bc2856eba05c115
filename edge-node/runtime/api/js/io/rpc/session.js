// Calls in both directions over one channel. Its messages are bytes, so the two ends need not share a machine.
//
//   ["call", question, id, path, arguments]   read or call `path` on the receiver's capability `id`
//   ["return", question, value]
//   ["throw", question, error]
//   ["release", id]                           the sender has no more use for that capability
//
// The callee starts with its entrypoint as capability 0. Functions, RpcTargets and streams add others.

import { core } from "ext:core/mod.js";
import { op_channel_drop, op_channel_receive, op_channel_send } from "ext:core/ops";
import { counted } from "ext:io/rpc/stub.js";
import { asError } from "ext:io/rpc/thrown.js";
import { pack, unpack } from "ext:io/rpc/values.js";
import { withoutStores } from "ext:web/async_context.js";
import { has } from "ext:workers/compatibility.js";

/** @import { Capability } from "ext:io/rpc/stub.js" */

export const ENTRYPOINT = 0;

/**
 * What carries a session's messages.
 * @typedef {object} Link
 * @property {(bytes: Uint8Array, isLast?: boolean) => void} send `isLast` is set if the callee has no more to say or hear.
 * @property {() => ReturnType<typeof op_channel_receive>} receive
 * @property {() => void} drop
 */

/**
 * @param {number} channel
 * @returns {Link}
 */
export function channelLink(channel) {
  return {
    send: (bytes) => op_channel_send(channel, bytes),
    receive: () => op_channel_receive(channel),
    drop: () => op_channel_drop(channel),
  };
}

export class Session {
  #link;
  /** Our questions that have no answer yet. @type {Map<number, PromiseWithResolvers<unknown>>} */
  #questions = new Map();
  /** What the other side may call. @type {Map<number, Capability>} */
  #given = new Map();
  /** Its capabilities that we hold, and its calls that we are answering. */
  #obligations = 0;
  #lastId = ENTRYPOINT;
  /** @type {Error | undefined} */
  #ended;

  /**
   * @param {Link} link
   * @param {Capability} [entrypoint]
   */
  constructor(link, entrypoint) {
    this.#link = link;
    if (entrypoint) this.#given.set(ENTRYPOINT, entrypoint);
  }

  /**
   * Handles messages until the other side has gone.
   * @returns {Promise<string | undefined>} Why it went, if that is known.
   */
  async listen() {
    while (!this.#ended) {
      const bytes = await this.#link.receive();
      if (!(bytes instanceof Uint8Array)) return Array.isArray(bytes) ? bytes[1] : undefined;
      withoutStores(() => this.hear(bytes));
    }
    return undefined;
  }

  /** @param {Uint8Array} bytes */
  hear(bytes) {
    const [kind, number, ...rest] = core.deserialize(bytes);
    if (kind === "call") void this.#answer(number, rest[0], rest[1], rest[2]);
    else if (kind === "release") this.#forget(number);
    else this.#settle(number, kind === "throw", rest[0]);
    this.#endIfIdle();
  }

  /** @param {Error} [error] What the calls that are left fail with. */
  end(error = new Error("The RPC session has ended.")) {
    if (this.#ended) return;
    this.#ended = error;
    this.#link.drop();
    for (const { reject } of this.#questions.values()) reject(error);
    for (const id of this.#given.keys()) this.#forget(id);
  }

  /** The callee always has its entrypoint on offer, so it is the caller who ends a session. */
  #endIfIdle() {
    if (this.#questions.size + this.#given.size + this.#obligations === 0) this.end();
  }

  /**
   * @param {number} id
   * @param {string[]} path
   * @param {unknown[]} [args]
   */
  async ask(id, path, args) {
    try {
      if (this.#ended) throw this.#ended;
      const [question, answer] = [++this.#lastId, Promise.withResolvers()];
      this.#send(["call", question, id, path], args);
      this.#questions.set(question, answer);
      return answer.promise;
    } finally {
      this.#endIfIdle();
    }
  }

  /**
   * @param {unknown[]} head
   * @param {unknown} [value]
   */
  #send(head, value) {
    if (this.#ended) return;
    const before = this.#lastId;
    try {
      const give = (/** @type {Capability} */ capability) => (this.#given.set(++this.#lastId, capability), this.#lastId);
      const packed = pack(value, give, head[0] === "call" && !has("rpc_params_dup_stubs"));
      const isAnswer = head[0] === "return" || head[0] === "throw";
      const offersNoMore = this.#given.size === 1 && this.#given.has(ENTRYPOINT) && this.#questions.size === 0;
      this.#link.send(core.serialize([...head, packed]), isAnswer && offersNoMore && this.#obligations === 1);
    } catch (error) {
      for (let id = before + 1; id <= this.#lastId; id++) this.#forget(id);
      throw error;
    }
  }

  /** @param {number} id */
  #take = (id) => {
    this.#obligations++;
    return counted(
      (path, args) => this.ask(id, path, args),
      () => {
        this.#obligations--;
        this.#send(["release", id]);
        this.#endIfIdle();
      },
    );
  };

  /** @param {number} id */
  #forget(id) {
    const capability = this.#given.get(id);
    this.#given.delete(id);
    capability?.release?.();
  }

  /**
   * @param {number} question
   * @param {number} id
   * @param {string[]} path
   * @param {import("ext:io/rpc/values.js").Packed} packed
   */
  async #answer(question, id, path, packed) {
    this.#obligations++;
    const [args, disposeStubs] = unpack(packed, this.#take);
    try {
      this.#send(["return", question], await /** @type {Capability} */ (this.#given.get(id)).ask(path, args));
    } catch (thrown) {
      const error = asError(thrown);
      try {
        this.#send(["throw", question], error);
      } catch {
        // One of its properties cannot be copied.
        this.#send(["throw", question], Object.assign(new Error(error.message), { name: error.name }));
      }
    }
    // A callee that wants to keep an argument's stub calls dup().
    disposeStubs();
    this.#obligations--;
    this.#endIfIdle();
  }

  /**
   * @param {number} question
   * @param {boolean} threw
   * @param {import("ext:io/rpc/values.js").Packed} packed
   */
  #settle(question, threw, packed) {
    const answer = this.#questions.get(question);
    const [value, disposeStubs] = unpack(packed, this.#take);
    this.#questions.delete(question);
    if (threw) return answer?.reject(Object.assign(value, { remote: true }));
    if (value && typeof value === "object") {
      Object.defineProperty(value, Symbol.dispose, { value: disposeStubs, writable: true, configurable: true });
    }
    answer?.resolve(value);
  }
}
