// WebSocket and WebSocketPair. Each socket is one end of a channel; Rust knows what is at the other.

import { core } from "ext:core/mod.js";
import {
  op_channel_close,
  op_channel_drop,
  op_channel_hand_over,
  op_channel_pair,
  op_channel_receive,
  op_channel_send,
  op_channel_unheard,
} from "ext:core/ops";
import { URL } from "ext:web/url.js";
import { DOMException } from "ext:deno_web/01_dom_exception.js";
import { fetchFrom } from "ext:io/fetch.js";
import { withoutStores } from "ext:web/async_context.js";
import { bytesOf, isBytes } from "ext:web/bytes.js";
import { report } from "ext:web/report.js";
import { CloseEvent, defineEventHandler, ErrorEvent, Event, EventTarget, MessageEvent } from "ext:web/events.js";
import { has } from "ext:workers/compatibility.js";
import { isInstance, lazily, loaded } from "ext:workers/lazy.js";

/** @type {() => typeof import("ext:web/blob.js")} */
const blob = lazily("ext:web/blob.js");

/** @type {() => typeof import("ext:objects/values.js")} */
const values = lazily("ext:objects/values.js");

const LARGEST_ATTACHMENT = 16 << 10;
/** What fits in a Close frame. */
const LONGEST_REASON = 123;

const STATES = { CONNECTING: 0, OPEN: 1, CLOSING: 2, CLOSED: 3 };
const { CONNECTING, OPEN, CLOSING, CLOSED } = STATES;

/** RFC 6455 keeps these codes for reports. They are never sent. */
const NO_STATUS = 1005;
const ABNORMAL = 1006;
const RESERVED = [1004, NO_STATUS, ABNORMAL, 1015];

/** Tells the constructor not to connect. Workers cannot reach it. */
const CONNECTED = Symbol();

/** @type {(channel: number) => WebSocket} */
export let socketOf;

/**
 * Gives a socket to whoever receives the current request's response.
 * @type {(socket: unknown) => void}
 */
export let handOver;

/**
 * Accepts a socket, whose events go to `hear` and not to its listeners.
 * @type {(socket: WebSocket, hear: (event: Event) => void) => void}
 */
export let acceptFor;

export class WebSocket extends EventTarget {
  #channel = 0;
  #state = OPEN;
  #accepted = false;
  #closeSent = false;
  #binaryType = has("websocket_standard_binary_type") ? "blob" : "arraybuffer";
  #protocol = "";
  /** @type {string | null} */
  #url = null;
  /** @type {Uint8Array | undefined} */
  #attachment;
  /** @type {(event: Event) => void} */
  #tell = (event) => {
    try {
      this.dispatchEvent(event);
    } catch (error) {
      // Only without `spec_compliant_dispatch_exceptions`.
      report(error);
    }
  };

  static {
    socketOf = (channel) => {
      const socket = new WebSocket(CONNECTED);
      socket.#channel = channel;
      return socket;
    };
    acceptFor = (socket, hear) => {
      if (socket.#accepted) throw new Error("Cannot call acceptWebSocket() on a WebSocket that is already accepted.");
      socket.accept();
      socket.#tell = hear;
      socket.#binaryType = "arraybuffer";
    };
    handOver = (socket) => {
      if (!(socket instanceof WebSocket)) throw new TypeError("A response's webSocket must be a WebSocket.");
      if (socket.#accepted || !socket.#channel) {
        throw new TypeError("Can't return WebSocket in a Response after calling accept(), or twice.");
      }
      op_channel_hand_over(socket.#channel);
      socket.#channel = 0;
    };
  }

  /**
   * @param {string | URL | typeof CONNECTED} address
   * @param {string | string[]} [protocols]
   */
  constructor(address, protocols = []) {
    super();
    if (address === CONNECTED) return;
    const url = URL.parse(`${address}`);
    if (!url || !/^wss?:$/.test(url.protocol) || url.hash) {
      throw new DOMException("A WebSocket's URL must start with ws: or wss:, and have no fragment.", "SyntaxError");
    }
    this.#url = url.href;
    this.#state = CONNECTING;
    this.#accepted = true;
    this.#start(() => this.#connect(url.href.replace("ws", "http"), [protocols].flat().join(", ")));
  }

  /** @param {() => Promise<void>} listen */
  #start(listen) {
    withoutStores(() => listen().catch((error) => this.#fail(error)));
  }

  /**
   * @param {string} url
   * @param {string} protocols
   */
  async #connect(url, protocols) {
    const headers = { upgrade: "websocket", ...(protocols && { "sec-websocket-protocol": protocols }) };
    const response = await fetchFrom("network", url, { headers, redirect: "manual" });
    if (!(response.webSocket instanceof WebSocket)) {
      await response.body?.cancel();
      throw new TypeError(`The server answered a WebSocket handshake with status ${response.status}.`);
    }
    this.#channel = response.webSocket.#channel;
    if (this.#state !== CONNECTING) throw new Error("The WebSocket was closed before it had connected.");
    this.#protocol = response.headers.get("sec-websocket-protocol") ?? "";
    this.#state = OPEN;
    this.#tell(new Event("open"));
    await this.#listen();
  }

  /** @param {{ allowHalfOpen?: boolean }} [options] With `allowHalfOpen`, the Worker itself answers a Close. */
  accept(options) {
    if (this.#url) throw new TypeError("A WebSocket from `new WebSocket()` cannot be accepted.");
    if (this.#accepted) return;
    if (!this.#channel) throw new TypeError("Can't accept() WebSocket that was already used in a response.");
    this.#accepted = true;
    this.#start(() => this.#listen(options?.allowHalfOpen));
  }

  async #listen(allowHalfOpen = !has("web_socket_auto_reply_to_close")) {
    for (;;) {
      const message = await op_channel_receive(this.#channel);
      if (message === null) throw new Error("WebSocket disconnected without sending Close frame.");
      if (Array.isArray(message)) return this.#closedByPeer(message[0], message[1], allowHalfOpen);
      /** @type {unknown} */
      let data = message;
      if (typeof message !== "string") data = this.#binaryType === "blob" ? blob().blobOf(message, "") : message.buffer;
      this.#tell(new MessageEvent("message", { data }));
    }
  }

  /**
   * @param {number} code
   * @param {string} reason
   * @param {boolean} allowHalfOpen
   */
  async #closedByPeer(code, reason, allowHalfOpen) {
    const staysOpen = allowHalfOpen && !this.#closeSent;
    if (!staysOpen && !this.#closeSent) op_channel_close(this.#channel, code, reason);
    this.#state = staysOpen ? CLOSING : CLOSED;
    this.#tell(new CloseEvent("close", { code, reason, wasClean: true }));
    // The Worker may never answer, and the socket must not outlive its peer.
    if (this.#state === CLOSING) await op_channel_unheard(this.#channel);
    this.#state = CLOSED;
    op_channel_drop(this.#channel);
  }

  /** @param {any} error */
  #fail(error) {
    this.#state = CLOSED;
    this.#tell(new ErrorEvent("error", { error, message: error.message }));
    this.#tell(new CloseEvent("close", { code: ABNORMAL, reason: error.message, wasClean: false }));
    if (this.#channel) op_channel_drop(this.#channel);
  }

  /** @param {any} data */
  send(data) {
    if (!this.#accepted) throw new TypeError("You must call accept() on this WebSocket before sending messages.");
    if (this.#state === CONNECTING) throw new DOMException("The WebSocket is still connecting.", "InvalidStateError");
    if (this.#closeSent) throw new TypeError("Can't call WebSocket send() after close().");
    if (this.#state === CLOSED) return;
    if (isInstance(data, loaded.Blob)) op_channel_send(this.#channel, blob().bytesIn(data));
    else op_channel_send(this.#channel, isBytes(data) ? bytesOf(data) : `${data}`);
  }

  /**
   * @param {number} [code]
   * @param {string} [reason]
   */
  close(code, reason) {
    // Close handlers commonly pass on the code that they were given, even a reserved one.
    if (this.#closeSent || this.#state === CLOSED) return;
    if (!this.#accepted) throw new TypeError("You must call accept() on this WebSocket before closing it.");
    if (code === undefined ? reason : !(code >= 1000 && code < 5000) || RESERVED.includes(code)) {
      throw new DOMException(`Invalid WebSocket close code: ${code}.`, "InvalidAccessError");
    }
    const bytes = core.encode(`${reason ?? ""}`);
    if (bytes.length > LONGEST_REASON && has("websocket_close_reason_byte_limit")) {
      throw new DOMException("A WebSocket's close reason must not be longer than 123 bytes.", "SyntaxError");
    }
    let end = LONGEST_REASON;
    // A continuation byte of UTF-8 is no place to cut.
    while (bytes[end] >> 6 === 0b10) end--;
    if (this.#channel) op_channel_close(this.#channel, Math.trunc(code ?? NO_STATUS), core.decode(bytes.subarray(0, end)));
    this.#closeSent = true;
    this.#state = this.#state === CLOSING ? CLOSED : CLOSING;
    if (this.#state === CLOSED) op_channel_drop(this.#channel);
  }

  /** @param {unknown} value A copy is kept. */
  serializeAttachment(value) {
    this.#attachment = values().toBytes(value, LARGEST_ATTACHMENT);
  }

  deserializeAttachment() {
    return this.#attachment ? values().fromBytes(this.#attachment) : null;
  }

  get readyState() {
    return this.#state;
  }

  get url() {
    return this.#url;
  }

  get protocol() {
    return this.#protocol;
  }

  get extensions() {
    return "";
  }

  get binaryType() {
    return this.#binaryType;
  }

  set binaryType(type) {
    if (type === "blob" || type === "arraybuffer") this.#binaryType = type;
  }
}

for (const [name, value] of Object.entries(STATES)) {
  const constant = { value, enumerable: true };
  for (const holder of [WebSocket, WebSocket.prototype]) {
    Object.defineProperties(holder, { [name]: constant, [`READY_STATE_${name}`]: constant });
  }
}
for (const type of ["open", "message", "close", "error"]) defineEventHandler(WebSocket.prototype, type);
Object.defineProperty(WebSocket.prototype, Symbol.toStringTag, { value: "WebSocket" });

export class WebSocketPair {
  constructor() {
    const [first, second] = op_channel_pair();
    this[0] = socketOf(first);
    this[1] = socketOf(second);
  }

  *[Symbol.iterator]() {
    yield this[0];
    yield this[1];
  }
}
