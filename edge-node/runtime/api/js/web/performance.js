// `performance`, which reads the same frozen clock as Date.

import { op_frozen_now } from "ext:core/ops";

export class PerformanceEntry {
  /**
   * @param {string} name
   * @param {string} entryType
   * @param {number} startTime
   * @param {number} duration
   * @param {unknown} detail
   */
  constructor(name, entryType, startTime, duration, detail) {
    this.name = `${name}`;
    this.entryType = entryType;
    this.startTime = startTime;
    this.duration = duration;
    this.detail = detail ?? null;
  }

  toJSON() {
    return { ...this };
  }
}

export class Performance {
  /** @type {PerformanceEntry[]} */
  #entries = [];

  get timeOrigin() {
    return 0;
  }

  now() {
    return op_frozen_now();
  }

  /** @param {PerformanceEntry} entry */
  #add(entry) {
    this.#entries.push(entry);
    return entry;
  }

  /** @param {string | number} mark */
  #timeOf(mark) {
    return typeof mark === "number" ? mark : (this.getEntriesByName(mark, "mark").at(-1)?.startTime ?? 0);
  }

  /**
   * @param {string} name
   * @param {{ startTime?: number, detail?: unknown }} [options]
   */
  mark(name, options) {
    return this.#add(new PerformanceEntry(name, "mark", options?.startTime ?? this.now(), 0, options?.detail));
  }

  /**
   * @param {string} name
   * @param {string | { start?: string | number, end?: string | number, duration?: number, detail?: unknown }} [from]
   * @param {string} [to]
   */
  measure(name, from, to) {
    const { start, end = to, duration, detail } = typeof from === "object" ? from : { start: from };
    let last = this.#timeOf(end ?? this.now());
    const first = this.#timeOf(start ?? (duration === undefined ? 0 : last - duration));
    if (end === undefined && duration !== undefined) last = first + duration;
    return this.#add(new PerformanceEntry(name, "measure", first, last - first, detail));
  }

  getEntries() {
    return [...this.#entries];
  }

  /** @param {string} type */
  getEntriesByType(type) {
    return this.#entries.filter((entry) => entry.entryType === type);
  }

  /**
   * @param {string} name
   * @param {string} [type]
   */
  getEntriesByName(name, type) {
    return (type ? this.getEntriesByType(type) : this.#entries).filter((entry) => entry.name === name);
  }

  /**
   * @param {string} type
   * @param {string | undefined} name
   */
  #clear(type, name) {
    this.#entries = this.#entries.filter((entry) => entry.entryType !== type || entry.name !== (name ?? entry.name));
  }

  /** @param {string} [name] */
  clearMarks(name) {
    this.#clear("mark", name);
  }

  /** @param {string} [name] */
  clearMeasures(name) {
    this.#clear("measure", name);
  }

  toJSON() {
    return { timeOrigin: 0 };
  }
}

export const performance = new Performance();
