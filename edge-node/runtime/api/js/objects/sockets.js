// The WebSockets that an object has given to `acceptWebSocket`, whose events go to its own methods.

import { core } from "ext:core/mod.js";
import { op_frozen_now, op_object_abort } from "ext:core/ops";
import { acceptFor, WebSocket } from "ext:io/websocket.js";
import { report } from "ext:web/report.js";
import { clearTimeout, setTimeout } from "ext:web/timers.js";

/** @typedef {{ tags: string[], answeredAt?: number }} Notes */

const MOST_TAGS = 10;
const LONGEST_TAG = 256;
const LARGEST_AUTO_RESPONSE = 2048;
const LONGEST_TIMEOUT_MS = 7 * 24 * 60 * 60 * 1000;

export class WebSocketRequestResponsePair {
  /**
   * @param {string} request
   * @param {string} response
   */
  constructor(request, response) {
    this.request = `${request}`;
    this.response = `${response}`;
    Object.freeze(this);
  }
}

export class Sockets {
  #life;
  /** @type {Set<WebSocket>} */
  #open = new Set();
  /** A handler may ask about a socket that has closed. @type {WeakMap<WebSocket, Notes>} */
  #notes = new WeakMap();
  /** @type {WebSocketRequestResponsePair | undefined} */
  autoResponse;
  /** @type {number | undefined} */
  timeout;

  /** @param {import("ext:objects/events.js").Life} life */
  constructor(life) {
    this.#life = life;
  }

  /**
   * @param {WebSocket} socket
   * @param {string[]} [tags]
   */
  accept(socket, tags = []) {
    if (!(socket instanceof WebSocket)) throw new TypeError("acceptWebSocket() takes a WebSocket.");
    if (!Array.isArray(tags)) throw new TypeError("A WebSocket's tags must be an array.");
    /** @type {Notes} */
    const notes = { tags: [...new Set(tags.map((tag) => `${tag}`))] };
    if (tags.length > MOST_TAGS) throw new Error(`A WebSocket cannot have more than ${MOST_TAGS} tags.`);
    if (notes.tags.some((tag) => tag.length > LONGEST_TAG)) {
      throw new Error(`A WebSocket's tag cannot be longer than ${LONGEST_TAG} characters.`);
    }
    acceptFor(socket, (event) => this.#hear(socket, notes, event));
    this.#open.add(socket);
    this.#notes.set(socket, notes);
  }

  /**
   * @param {WebSocket} socket
   * @param {Notes} notes
   * @param {any} event
   */
  #hear(socket, notes, event) {
    if (event.type === "close") {
      this.#open.delete(socket);
      void this.#handle("webSocketClose", socket, event.code, event.reason, event.wasClean);
    } else if (event.type === "error") {
      // A peer that has just gone is no error: the close event that follows tells of it.
      if (!event.message.startsWith("WebSocket disconnected")) void this.#handle("webSocketError", socket, event.error);
    } else if (this.autoResponse && event.data === this.autoResponse.request) {
      notes.answeredAt = op_frozen_now();
      if (socket.readyState === 1) socket.send(this.autoResponse.response);
    } else {
      void this.#handle("webSocketMessage", socket, event.data);
    }
  }

  /**
   * @param {string} handler
   * @param {unknown[]} details
   */
  async #handle(handler, ...details) {
    // Nothing less than a reset stops a handler that is waiting.
    const late = () => {
      const error = new Error(`Durable Object reset because ${handler}() ran for longer than its timeout.`);
      report(error);
      op_object_abort(this.#life.object, error.message);
    };
    const timer = this.timeout && setTimeout(late, this.timeout);
    try {
      await this.#life.instance[handler]?.(...details);
    } catch (error) {
      report(error);
    } finally {
      if (timer) clearTimeout(timer);
    }
  }

  /** @param {string} [tag] */
  withTag(tag) {
    const all = [...this.#open];
    return tag === undefined ? all : all.filter((socket) => this.notesOn(socket).tags.includes(`${tag}`));
  }

  /** @param {WebSocket} socket */
  notesOn(socket) {
    const notes = this.#notes.get(socket);
    if (!notes) throw new Error("This WebSocket has not been given to acceptWebSocket().");
    return notes;
  }

  /** @param {WebSocketRequestResponsePair} [pair] */
  setAutoResponse(pair) {
    if (pair !== undefined && !(pair instanceof WebSocketRequestResponsePair)) {
      throw new TypeError("setWebSocketAutoResponse() takes a WebSocketRequestResponsePair.");
    }
    if (pair && [pair.request, pair.response].some((text) => core.encode(text).length > LARGEST_AUTO_RESPONSE)) {
      throw new RangeError(`An auto-response and its request cannot be larger than ${LARGEST_AUTO_RESPONSE} bytes.`);
    }
    this.autoResponse = pair;
  }

  /** @param {number} [ms] */
  setTimeout(ms) {
    if (ms && !(ms > 0 && ms <= LONGEST_TIMEOUT_MS)) throw new Error("An event's timeout can be 7 days at most.");
    this.timeout = ms || undefined;
  }
}
