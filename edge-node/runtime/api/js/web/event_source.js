// EventSource: server-sent events, from a URL or from a stream.

import { DOMException } from "ext:deno_web/01_dom_exception.js";
import { TextDecoder } from "ext:deno_web/08_text_encoding.js";
import { fetch } from "ext:io/fetch.js";
import { AbortController, defineEventHandler, ErrorEvent, Event, EventTarget, MessageEvent } from "ext:web/events.js";
import { scheduler } from "ext:web/timers.js";
import { URL } from "ext:web/url.js";

const STATES = { CONNECTING: 0, OPEN: 1, CLOSED: 2 };
/** Tells the constructor not to connect. Workers cannot reach it. */
const FROM_STREAM = Symbol();

/** @param {ReadableStream<Uint8Array>} stream */
async function* linesOf(stream) {
  const decoder = new TextDecoder();
  let [rest, endedInReturn] = ["", false];
  for await (const chunk of stream) {
    const text = decoder.decode(chunk, { stream: true });
    const lines = (rest + (endedInReturn ? text.replace(/^\n/, "") : text)).split(/\r\n?|\n/);
    [rest, endedInReturn] = [lines.pop() ?? "", text.endsWith("\r")];
    yield* lines;
  }
}

export class EventSource extends EventTarget {
  #url = "";
  #state = STATES.CONNECTING;
  #closing = new AbortController();
  #lastEventId = "";
  #retry = 2000;

  /**
   * @param {string | typeof FROM_STREAM} address
   * @param {{ withCredentials?: boolean, fetcher?: { fetch: typeof fetch } }} [options]
   */
  constructor(address, options) {
    super();
    if (address === FROM_STREAM) return;
    if (options?.withCredentials) throw new DOMException("A Worker has no credentials to send.", "NotSupportedError");
    if (!URL.canParse(address)) throw new DOMException("An EventSource needs an absolute URL.", "SyntaxError");
    this.#url = new URL(address).href;
    this.#connect(options?.fetcher ?? { fetch }).catch((error) => this.#fail(error));
  }

  /** @param {ReadableStream<Uint8Array>} stream */
  static from(stream) {
    if (stream.locked) throw new TypeError("The stream is locked to a reader.");
    const source = new EventSource(FROM_STREAM);
    const read = Promise.resolve().then(() => source.#read(stream));
    read.then(() => source.close(), (error) => source.#fail(error));
    return source;
  }

  /** @param {{ fetch: typeof fetch }} fetcher */
  async #connect(fetcher) {
    for (const { signal } = this.#closing; ; await scheduler.wait(this.#retry, { signal })) {
      const headers = { accept: "text/event-stream", "cache-control": "no-cache", ...(this.#lastEventId && { "last-event-id": this.#lastEventId }) };
      const response = await fetcher.fetch(this.#url, { headers, signal });
      if (response.status !== 200 || !response.body || !/^text\/event-stream\s*(;|$)/i.test(response.headers.get("content-type") ?? "")) {
        throw new DOMException(`The response, with status ${response.status}, is no event stream.`, "AbortError");
      }
      // A broken connection is tried again, like one that has ended.
      await this.#read(response.body).catch(() => {});
      signal.throwIfAborted();
      this.#state = STATES.CONNECTING;
      this.dispatchEvent(new Event("error"));
    }
  }

  /** @param {ReadableStream<Uint8Array>} stream */
  async #read(stream) {
    if (this.#closing.signal.aborted) return stream.cancel();
    this.#state = STATES.OPEN;
    this.dispatchEvent(new Event("open"));
    let [type, data] = ["", /** @type {string[]} */ ([])];
    for await (const line of linesOf(stream)) {
      if (this.#closing.signal.aborted) return;
      const [, field, value] = /^([^:]*):? ?(.*)$/s.exec(line) ?? [];
      if (field === "event") type = value;
      else if (field === "data") data.push(value);
      else if (field === "id" && !value.includes("\0")) this.#lastEventId = value;
      else if (field === "retry" && /^\d+$/.test(value)) this.#retry = Number(value);
      if (line !== "") continue;
      const details = { data: data.join("\n"), lastEventId: this.#lastEventId, origin: URL.parse(this.#url)?.origin };
      if (data.length > 0) this.dispatchEvent(new MessageEvent(type || "message", details));
      [type, data] = ["", []];
    }
  }

  /** @param {Error} error */
  #fail(error) {
    if (this.#closing.signal.aborted) return;
    this.close();
    this.dispatchEvent(new ErrorEvent("error", { error, message: error.message }));
  }

  close() {
    this.#state = STATES.CLOSED;
    this.#closing.abort();
  }

  get url() {
    return this.#url;
  }

  get readyState() {
    return this.#state;
  }

  get withCredentials() {
    return false;
  }
}

for (const holder of [EventSource, EventSource.prototype]) Object.assign(holder, STATES);
for (const type of ["open", "message", "error"]) defineEventHandler(EventSource.prototype, type);
