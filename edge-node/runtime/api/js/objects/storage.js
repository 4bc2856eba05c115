// `ctx.storage`. All that one turn writes is committed as one, when the turn ends.

import { op_alarm_set, op_storage_clear, op_storage_sync, op_transaction_begin, op_transaction_end } from "ext:core/ops";
import { atomically, StorageOperations, SyncKvStorage } from "ext:objects/keys.js";
import { exclusively } from "ext:objects/sections.js";
import { SqlStorage } from "ext:objects/sql.js";
import { has } from "ext:workers/compatibility.js";

/** @import { Life } from "ext:objects/events.js" */

class DurableObjectTransaction extends StorageOperations {
  #outcome;

  /**
   * @param {Life} life
   * @param {{ ended?: string }} outcome
   */
  constructor(life, outcome) {
    super(() => {
      if (outcome.ended) throw new Error(`Cannot use a transaction that has been ${outcome.ended}.`);
      return life;
    });
    this.#outcome = outcome;
  }

  rollback() {
    if (this.#outcome.ended === "committed") throw new Error("Cannot roll back a transaction that has been committed.");
    this.#outcome.ended = "rolled back";
  }
}

export class DurableObjectStorage extends StorageOperations {
  #life;
  #sql;
  #kv;

  /** @param {Life} life */
  constructor(life) {
    super(() => life);
    this.#life = life;
    this.#sql = new SqlStorage(life);
    this.#kv = new SyncKvStorage(life);
  }

  get sql() {
    return this.#sql;
  }

  get kv() {
    return this.#kv;
  }

  async deleteAll() {
    op_storage_clear(this.#life.object);
    if (has("delete_all_deletes_alarm")) op_alarm_set(this.#life.object, 0);
  }

  /** Settles once all earlier writes are durable. */
  async sync() {
    return op_storage_sync(this.#life.object);
  }

  /**
   * @template T
   * @param {() => T} callback
   */
  transactionSync(callback) {
    return atomically(this.#life.object, callback);
  }

  /**
   * @template T
   * @param {(transaction: DurableObjectTransaction) => T | Promise<T>} callback
   */
  async transaction(callback) {
    if (typeof callback !== "function") throw new TypeError("transaction() takes a function.");
    const life = this.#life;
    // It begins in a turn of its own, so the writes before it have been committed.
    return exclusively(life.object, async () => {
      /** @type {{ ended?: string }} */
      const outcome = {};
      op_transaction_begin(life.object);
      try {
        const result = await callback(new DurableObjectTransaction(life, outcome));
        outcome.ended ??= "committed";
        return result;
      } finally {
        outcome.ended ??= "rolled back";
        op_transaction_end(life.object, outcome.ended === "committed");
      }
    });
  }

  get [Symbol.toStringTag]() {
    return "DurableObjectStorage";
  }
}
