// An object's `ctx`.

import { op_object_abort } from "ext:core/ops";
import { exclusively } from "ext:objects/sections.js";
import { DurableObjectStorage } from "ext:objects/storage.js";
import { report } from "ext:web/report.js";
import { ownExports, waitUntil } from "ext:workers/context.js";
import { lazily } from "ext:workers/lazy.js";

/** @import { Life } from "ext:objects/events.js" */
/** @import { Sockets, WebSocketRequestResponsePair } from "ext:objects/sockets.js" */
/** @import { WebSocket } from "ext:io/websocket.js" */

/** @type {() => typeof import("ext:objects/sockets.js")} */
const sockets = lazily("ext:objects/sockets.js");

export class DurableObjectState {
  #life;
  /** @type {Sockets | undefined} */
  #accepted;

  /**
   * @param {Life} life
   * @param {import("ext:objects/id.js").DurableObjectId} id
   */
  constructor(life, id) {
    this.#life = life;
    this.id = id;
    this.storage = new DurableObjectStorage(life);
    this.props = {};
  }

  get exports() {
    return ownExports();
  }

  /** @param {unknown} promise */
  waitUntil(promise) {
    waitUntil(promise);
  }

  /**
   * @template T
   * @param {() => T | Promise<T>} callback If it throws, the object is reset.
   */
  async blockConcurrencyWhile(callback) {
    if (typeof callback !== "function") throw new TypeError("blockConcurrencyWhile() takes a function.");
    const { object } = this.#life;
    return exclusively(object, async () => {
      try {
        return await callback();
      } catch (error) {
        report(error);
        op_object_abort(object, error instanceof Error ? `${error.message}` : String(error));
        return /** @type {Promise<never>} */ (new Promise(() => {}));
      }
    });
  }

  /** @param {string} [reason] */
  abort(reason = "Application called abort() to reset Durable Object.") {
    op_object_abort(this.#life.object, `${reason}`);
    throw new Error(`${reason}`);
  }

  get #sockets() {
    return (this.#accepted ??= new (sockets().Sockets)(this.#life));
  }

  /**
   * @param {WebSocket} socket
   * @param {string[]} [tags]
   */
  acceptWebSocket(socket, tags) {
    this.#sockets.accept(socket, tags);
  }

  /** @param {string} [tag] */
  getWebSockets(tag) {
    return this.#accepted?.withTag(tag) ?? [];
  }

  /** @param {WebSocket} socket */
  getTags(socket) {
    return [...this.#sockets.notesOn(socket).tags];
  }

  /** @param {WebSocketRequestResponsePair} [pair] */
  setWebSocketAutoResponse(pair) {
    this.#sockets.setAutoResponse(pair);
  }

  getWebSocketAutoResponse() {
    return this.#accepted?.autoResponse ?? null;
  }

  /** @param {WebSocket} socket */
  getWebSocketAutoResponseTimestamp(socket) {
    const { answeredAt } = this.#sockets.notesOn(socket);
    return answeredAt === undefined ? null : new Date(answeredAt);
  }

  /** @param {number} [ms] */
  setHibernatableWebSocketEventTimeout(ms) {
    this.#sockets.setTimeout(ms);
  }

  getHibernatableWebSocketEventTimeout() {
    return this.#accepted?.timeout ?? null;
  }

  get [Symbol.toStringTag]() {
    return "DurableObjectState";
  }
}
