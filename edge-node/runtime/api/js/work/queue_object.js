// A queue is one Durable Object. A message stays in its table until the consumer has taken it, and an alarm is set
// for as long as there is one to deliver. So after a crash the object wakes on another server, and delivers it again.

import { op_consumer } from "ext:core/ops";
import { DurableObject } from "ext:io/cloudflare_workers.js";
import { report } from "ext:web/report.js";
import { queueNamed, tell } from "ext:work/reach.js";

/** @import { Consumer } from "ext:core/ops" */
/** @import { DurableObjectState } from "ext:objects/state.js" */
/** @typedef {{ format: string, body: Uint8Array | ArrayBuffer, delay: number }} Sent */
/** @typedef {{ place: number, id: string, sent: number, due: number, attempts: number, format: string, body: ArrayBuffer }} Stored */
/** @typedef {{ retries: boolean, delay?: number }} Verdict */
/** @typedef {{ backlogCount: number, backlogBytes: number, oldestMessageTimestamp?: Date }} Metrics */

/** How soon a delivery that a crash has cut off is made again, in ms. */
const WATCH = 5000;

/** The totals are kept up by triggers, since counting would read the whole backlog at each send. */
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS messages (place INTEGER PRIMARY KEY, id, sent, due, attempts, format, body);
  CREATE INDEX IF NOT EXISTS by_due ON messages (due);
  CREATE TABLE IF NOT EXISTS totals AS SELECT 0 AS backlogCount, 0 AS backlogBytes;
  CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON messages BEGIN
    UPDATE totals SET backlogCount = backlogCount + 1, backlogBytes = backlogBytes + length(new.body); END;
  CREATE TRIGGER IF NOT EXISTS taken AFTER DELETE ON messages BEGIN
    UPDATE totals SET backlogCount = backlogCount - 1, backlogBytes = backlogBytes - length(old.body); END`;

/** @extends {DurableObject<DurableObjectState>} */
export class Queue extends DurableObject {
  /** The batches that the consumer has now. @type {Set<Stored[]>} */
  #out = new Set();

  /**
   * @param {DurableObjectState} state
   * @param {unknown} env
   */
  constructor(state, env) {
    super(state, env);
    this.#sql(SCHEMA);
    // An alarm knows only the object's id.
    if (state.id.name && !state.storage.kv.get("name")) state.storage.kv.put("name", state.id.name);
  }

  /** @type {(statement: string, ...parameters: unknown[]) => any[]} */
  #sql(statement, ...parameters) {
    return this.ctx.storage.sql.exec(statement, ...parameters).toArray();
  }

  /** @param {Sent[]} messages */
  async add(messages) {
    for (const { format, body, delay } of messages) {
      const row = [crypto.randomUUID().replaceAll("-", ""), Date.now(), Date.now() + delay * 1000, format, body];
      this.#sql("INSERT INTO messages (id, sent, due, attempts, format, body) VALUES (?, ?, ?, 0, ?, ?)", ...row);
    }
    const metrics = this.metrics();
    this.wake();
    return metrics;
  }

  /** @returns {Metrics} */
  metrics() {
    const [oldest] = this.#sql("SELECT sent FROM messages ORDER BY place LIMIT 1");
    return { ...this.#sql("SELECT * FROM totals")[0], oldestMessageTimestamp: oldest && new Date(oldest.sent) };
  }

  alarm() {
    this.wake();
  }

  /** Hands out each batch that is ready, and sets the alarm for the next. */
  wake() {
    const name = this.ctx.storage.kv.get("name");
    // With no consumer the messages wait. The deploy of one wakes the queue.
    const [worker, consumer] = op_consumer(name) ?? [];
    let next = Infinity;
    while (worker && consumer && this.#out.size < consumer.concurrency && next === Infinity) {
      const out = JSON.stringify([...this.#out].flat().map(({ place }) => place));
      const others = "SELECT * FROM messages WHERE place NOT IN (SELECT value FROM json_each(?)) ORDER BY due, place LIMIT ?";
      /** @type {Stored[]} */
      const first = this.#sql(others, out, consumer.batchSize);
      if (first.length === 0) break;
      const ready = Math.min(first[0].due + consumer.batchTimeout * 1000, first[consumer.batchSize - 1]?.due ?? Infinity);
      if (ready > Date.now()) next = ready;
      else this.ctx.waitUntil(this.#deliver(name, worker, consumer, first.filter(({ due }) => due <= Date.now())));
    }
    if (this.#out.size > 0) next = Math.min(next, Date.now() + WATCH);
    void (next === Infinity ? this.ctx.storage.deleteAlarm() : this.ctx.storage.setAlarm(next));
  }

  /** @type {(name: string, worker: string, consumer: Consumer, batch: Stored[]) => Promise<void>} */
  async #deliver(name, worker, consumer, batch) {
    this.#out.add(batch);
    /** @type {Verdict[]} */
    const verdicts = await tell(worker, "deliver", name, batch, this.metrics()).catch(() => batch.map(() => ({ retries: true })));
    const spent = batch.filter(({ attempts }, at) => verdicts[at].retries && attempts >= consumer.retries);
    const isBuried = await this.#bury(consumer.deadLetterQueue, spent);
    for (const [at, message] of batch.entries()) {
      const { retries, delay = consumer.retryDelay } = verdicts[at];
      if (retries && !(isBuried && spent.includes(message))) {
        this.#sql("UPDATE messages SET attempts = attempts + 1, due = ? WHERE place = ?", Date.now() + delay * 1000, message.place);
      } else {
        this.#sql("DELETE FROM messages WHERE place = ?", message.place);
      }
    }
    this.#out.delete(batch);
    this.wake();
  }

  /** Whether messages with no tries left may be deleted. @type {(queue: string | null, spent: Stored[]) => Promise<boolean>} */
  async #bury(queue, spent) {
    try {
      if (queue && spent.length > 0) await queueNamed(queue).add(spent.map(({ format, body }) => ({ format, body, delay: 0 })));
      return true;
    } catch (error) {
      report(error);
      return false;
    }
  }
}
