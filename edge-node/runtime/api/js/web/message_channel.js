// MessageChannel. Both ports stay in the isolate, so a message is a clone and a microtask.

import { structuredClone } from "ext:web/clone.js";
import { defineEventHandler, Event, EventTarget, MessageEvent } from "ext:web/events.js";

/** @type {(first: MessagePort, second: MessagePort) => void} */
let join;

export class MessagePort extends EventTarget {
  /** @type {MessagePort | undefined} */
  #other;
  /** @type {unknown[] | null} What came before the port was started. */
  #held = [];

  static {
    join = (first, second) => {
      first.#other = second;
      second.#other = first;
    };
  }

  /** @param {unknown} data */
  #deliver(data) {
    if (this.#held) this.#held.push(data);
    else void Promise.resolve().then(() => this.dispatchEvent(new MessageEvent("message", { data })));
  }

  /**
   * @param {unknown} message
   * @param {ArrayBuffer[] | { transfer?: ArrayBuffer[] }} [options]
   */
  postMessage(message, options) {
    const data = structuredClone(message, Array.isArray(options) ? { transfer: options } : options);
    if (this.#other) this.#other.#deliver(data);
  }

  start() {
    const held = this.#held ?? [];
    this.#held = null;
    for (const data of held) this.#deliver(data);
  }

  /** @param {Parameters<EventTarget["addEventListener"]>} args */
  addEventListener(...args) {
    super.addEventListener(...args);
    if (args[0] === "message") this.start();
  }

  close() {
    if (!this.#other) return;
    for (const port of [this, this.#other]) {
      port.#other = undefined;
      port.dispatchEvent(new Event("close"));
    }
  }
}
defineEventHandler(MessagePort.prototype, "message");

export class MessageChannel {
  port1 = new MessagePort();
  port2 = new MessagePort();

  constructor() {
    join(this.port1, this.port2);
  }
}
