// A queue as Workers see it: the producer's binding, and the consumer's batch.

import { core } from "ext:core/mod.js";
import { fromBytes, toBytes } from "ext:objects/values.js";
import { bytesOf } from "ext:web/bytes.js";
import { queueNamed } from "ext:work/reach.js";
import { has } from "ext:workers/compatibility.js";

/** @import { Metrics, Sent, Stored, Verdict } from "ext:work/queue_object.js" */
/** @typedef {{ contentType?: string, delaySeconds?: number }} Options */

/** Cloudflare's limits. */
const [LARGEST_MESSAGE, LARGEST_BATCH, MOST_MESSAGES, LONGEST_DELAY] = [128_000, 256_000, 100, 86_400];

/** @type {Record<string, { encode: (body: any) => Uint8Array, decode: (bytes: ArrayBuffer) => unknown }>} */
const FORMATS = {
  text: {
    encode(body) {
      if (typeof body !== "string") throw new TypeError(`Content Type "text" requires a value of type string, but received: ${typeof body}`);
      return core.encode(body);
    },
    decode: (bytes) => core.decode(new Uint8Array(bytes)),
  },
  bytes: { encode: (body) => bytesOf(body, 'A body of type "bytes"').slice(), decode: (bytes) => new Uint8Array(bytes) },
  json: { encode: (body) => core.encode(JSON.stringify(body) ?? "null"), decode: (bytes) => JSON.parse(core.decode(new Uint8Array(bytes))) },
  v8: { encode: (body) => toBytes(body, LARGEST_MESSAGE), decode: fromBytes },
};

/** @param {number | undefined} seconds */
function checkedDelay(seconds) {
  if (seconds === undefined || (Number.isInteger(seconds) && seconds >= 0 && seconds <= LONGEST_DELAY)) return seconds;
  throw new TypeError(`delaySeconds must be a whole number from 0 to ${LONGEST_DELAY}.`);
}

/** @type {(body: unknown, options: Options, delay: number) => Sent} */
function messageOf(body, { contentType, delaySeconds }, delay) {
  if (body === undefined) throw new TypeError("Message body cannot be undefined");
  const format = contentType?.toLowerCase() ?? (has("queues_json_messages") ? "json" : "v8");
  if (!Object.hasOwn(FORMATS, format)) throw new TypeError(`Unsupported queue message content type: ${contentType}`);
  const bytes = FORMATS[format].encode(body);
  if (bytes.length > LARGEST_MESSAGE) throw new Error(`Queue send failed: a message may have ${LARGEST_MESSAGE} bytes, not ${bytes.length}.`);
  return { format, body: bytes, delay: checkedDelay(delaySeconds) ?? delay };
}

export class WorkerQueue {
  #name;
  #delay;

  /** @param {{ queue: string, delay: number }} binding */
  constructor({ queue, delay }) {
    this.#name = queue;
    this.#delay = delay;
  }

  /** @type {(body: unknown, options?: Options) => Promise<object>} */
  async send(body, options) {
    return this.sendBatch([{ ...options, body }]);
  }

  /** @type {(messages: Iterable<Options & { body: unknown }>, options?: Options) => Promise<object>} Settles once they are durable. */
  async sendBatch(messages, options) {
    const delay = checkedDelay(options?.delaySeconds) ?? this.#delay;
    const all = Array.from(messages, (message) => messageOf(message.body, message, delay));
    if (all.length === 0) throw new TypeError("sendBatch() requires at least one message");
    if (all.length > MOST_MESSAGES || all.reduce((size, { body }) => size + body.byteLength, 0) > LARGEST_BATCH) {
      throw new Error(`Queue sendBatch failed: a batch may have ${MOST_MESSAGES} messages and ${LARGEST_BATCH} bytes.`);
    }
    return { metadata: { metrics: { ...(await queueNamed(this.#name).add(all)) } } };
  }

  async metrics() {
    return { ...(await queueNamed(this.#name).metrics()) };
  }
}

/**
 * The first word on a message stands, be it for that one or for all.
 * @type {(queue: string, stored: Stored[], metrics: Metrics) => [batch: object, verdicts: (succeeded: boolean) => Verdict[]]}
 */
export function batchOf(queue, stored, metrics) {
  /** @type {(Verdict | undefined)[]} */
  const said = stored.map(() => undefined);
  /** @type {(options?: Options) => Verdict} */
  const retry = (options) => ({ retries: true, delay: checkedDelay(options?.delaySeconds) });
  const sayOfAll = (/** @type {Verdict} */ verdict) => said.forEach((_, at) => (said[at] ??= verdict));
  const messages = stored.map(({ id, sent, attempts, format, body }, at) => ({
    id,
    timestamp: new Date(sent),
    body: FORMATS[format].decode(body),
    attempts: attempts + 1,
    ack: () => void (said[at] ??= { retries: false }),
    retry: (/** @type {Options} */ options) => void (said[at] ??= retry(options)),
  }));
  const ackAll = () => sayOfAll({ retries: false });
  const retryAll = (/** @type {Options} */ options) => sayOfAll(retry(options));
  return [{ queue, messages, metadata: { metrics }, ackAll, retryAll }, (succeeded) => said.map((it) => it ?? { retries: !succeeded })];
}
