// D1. Every call is one batch, in the JSON that the edge-d1 crate describes.

import { op_d1_send } from "ext:core/ops";

/**
 * @typedef {null | number | string | number[]} Cell
 * @typedef {{ sql: string, params: Cell[] }} Query
 * @typedef {{ columns: string[], rows: Cell[][], meta: { duration: number } }} Outcome
 * @typedef {{ bookmark: string, failure?: { message: string, query: number | null }, results: Outcome[] }} Reply
 * @typedef {(queries: Query[]) => Promise<Reply>} Send
 */

const CONSTRAINTS = ["first-primary", "first-unconstrained"];

/**
 * @param {string} code
 * @param {string} message
 */
function failure(code, message) {
  return new Error(`${code}: ${message}`, { cause: new Error(message) });
}

/**
 * @param {string} database
 * @param {string} path
 * @param {Query[]} queries
 * @returns {Promise<Reply>}
 */
async function post(database, path, queries) {
  const [isReply, text] = await op_d1_send(database, path, JSON.stringify(queries));
  if (!isReply) throw failure("D1_ERROR", text);
  return JSON.parse(text);
}

/**
 * @param {Send} send
 * @param {D1PreparedStatement[]} statements
 */
async function outcomesOf(send, statements) {
  const reply = await send(statements.map(({ statement, params }) => ({ sql: textOf(statement), params })));
  if (reply.failure) throw failure("D1_ERROR", reply.failure.message);
  return reply.results;
}

/**
 * SQLite keeps UTF-8, which has no lone surrogates.
 * @param {unknown} text
 */
function textOf(text) {
  return String(text).toWellFormed();
}

/**
 * @param {any} value
 * @returns {Cell}
 */
function cellOf(value) {
  if (value === null || typeof value === "number") return value;
  if (typeof value === "string") return textOf(value);
  if (typeof value === "boolean") return Number(value);
  if (value instanceof ArrayBuffer) return Array.from(new Uint8Array(value));
  // As on workerd, each element of a view becomes one byte, whatever its width.
  const isBytes = Array.isArray(value) && value.every((byte) => typeof byte === "number" && byte >= 0 && byte < 256);
  if (isBytes || ArrayBuffer.isView(value)) return Array.from(new Uint8Array(/** @type {any} */ (value)));
  throw failure("D1_TYPE_ERROR", `Type '${typeof value}' not supported for value '${value}'`);
}

/**
 * @param {string[]} columns
 * @param {Cell[]} row
 */
function recordOf(columns, row) {
  return Object.fromEntries(row.map((cell, index) => [columns[index], cell]));
}

/** @param {Outcome} outcome */
function resultOf({ columns, rows, meta }) {
  return { success: true, meta, results: rows.map((row) => recordOf(columns, row)) };
}

class D1PreparedStatement {
  #send;

  /**
   * @param {Send} send
   * @param {string} statement
   * @param {Cell[]} params
   */
  constructor(send, statement, params = []) {
    this.#send = send;
    this.statement = statement;
    this.params = params;
  }

  /** @param {unknown[]} values */
  bind(...values) {
    return new D1PreparedStatement(this.#send, this.statement, values.map(cellOf));
  }

  /** @param {string} [column] */
  async first(column) {
    const [{ columns, rows }] = await outcomesOf(this.#send, [this]);
    if (rows.length === 0) return null;
    const record = recordOf(columns, rows[0]);
    if (column === undefined) return record;
    if (Object.hasOwn(record, column)) return record[column];
    throw new Error(`D1_COLUMN_NOTFOUND: Column not found (${column})`, { cause: new Error("Column not found") });
  }

  async all() {
    return resultOf((await outcomesOf(this.#send, [this]))[0]);
  }

  async run() {
    return this.all();
  }

  /** @param {{ columnNames?: boolean }} [options] */
  async raw(options) {
    const [{ columns, rows }] = await outcomesOf(this.#send, [this]);
    return options?.columnNames ? [columns, ...rows] : rows;
  }
}

class D1DatabaseSession {
  #send;
  /** A constraint until the first reply, and from then on the latest bookmark. */
  #position;

  /**
   * @param {string} database
   * @param {string} position
   */
  constructor(database, position) {
    this.#position = position;
    /** @type {Send} */
    const send = async (queries) => {
      const reply = await post(database, `/session?${encodeURIComponent(this.#position)}`, queries);
      // Replies to queries that were sent together can come in any order.
      if (reply.bookmark > (this.getBookmark() ?? "")) this.#position = reply.bookmark;
      return reply;
    };
    this.#send = send;
  }

  /** @param {string} sql */
  prepare(sql) {
    return new D1PreparedStatement(this.#send, sql);
  }

  /** @param {D1PreparedStatement[]} statements */
  async batch(statements) {
    return (await outcomesOf(this.#send, statements)).map(resultOf);
  }

  getBookmark() {
    return CONSTRAINTS.includes(this.#position) ? null : this.#position;
  }
}

class D1Database {
  #database;
  /** @type {Send} */
  #send = (queries) => post(this.#database, "/", queries);

  /** @param {string} database */
  constructor(database) {
    this.#database = database;
  }

  /** @param {string} sql */
  prepare(sql) {
    return new D1PreparedStatement(this.#send, sql);
  }

  /** @param {D1PreparedStatement[]} statements */
  async batch(statements) {
    return (await outcomesOf(this.#send, statements)).map(resultOf);
  }

  /**
   * Each line is a query.
   * @param {string} script
   */
  async exec(script) {
    const lines = script.trim().split("\n");
    const reply = await this.#send(lines.map((line) => ({ sql: textOf(line), params: [] })));
    if (reply.failure) {
      const index = reply.failure.query ?? lines.length - 1;
      throw failure("D1_EXEC_ERROR", `Error in line ${index + 1}: ${lines[index]}: ${reply.failure.message}`);
    }
    return { count: reply.results.length, duration: reply.results.reduce((sum, { meta }) => sum + meta.duration, 0) };
  }

  /** @param {string | null} [constraintOrBookmark] */
  withSession(constraintOrBookmark) {
    return new D1DatabaseSession(this.#database, constraintOrBookmark?.trim() || "first-unconstrained");
  }

  async dump() {
    throw failure("D1_DUMP_ERROR", "dump() works only on databases from D1's alpha period.");
  }
}

/** @param {{ database: string, id?: string }} binding */
export function d1Database({ database, id }) {
  return new D1Database(id === undefined ? database : `${database}\0${id}`);
}
