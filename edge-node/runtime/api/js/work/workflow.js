// A Workflow's binding, and the handles to its instances.

import { op_workflow } from "ext:core/ops";
import { instanceOf } from "ext:work/reach.js";

/** @typedef {{ id?: string, params?: unknown, retention?: unknown }} Options */

const ID = /^\w[\w-]{0,99}$/;
const LARGEST_BATCH = 100;

class WorkflowInstance {
  #workflow;

  /**
   * @param {string} workflow
   * @param {string} id
   */
  constructor(workflow, id) {
    this.#workflow = workflow;
    this.id = id;
  }

  get #object() {
    return instanceOf(this.#workflow, this.id);
  }

  async status() {
    return { ...(await this.#object.status()) };
  }

  async pause() {
    await this.#object.pause();
  }

  async resume() {
    await this.#object.resume();
  }

  /** @param {{ rollback?: boolean }} [options] */
  async terminate(options) {
    if (options?.rollback) throw new TypeError("Rollbacks are not implemented in edgelab.");
    await this.#object.terminate();
  }

  /** @param {{ from?: unknown }} [options] */
  async restart(options) {
    if (options?.from) throw new TypeError("A restart from a step is not implemented in edgelab.");
    await this.#object.restart();
  }

  /** @param {{ type: string, payload: unknown }} event */
  async sendEvent({ type, payload }) {
    if (!ID.test(type)) throw new Error(`workflow.invalid_event_type: ${JSON.stringify(type)} must be up to 100 letters, digits, _ and -.`);
    await this.#object.sendEvent(type, payload);
  }
}

export class Workflow {
  #name;

  /** @param {{ workflow: string }} binding */
  constructor({ workflow }) {
    this.#name = workflow;
  }

  /** @param {string} id */
  #checked(id) {
    if (typeof id !== "string" || !ID.test(id)) throw new Error(`instance.invalid_id: ${JSON.stringify(id)} must be up to 100 letters, digits, _ and -.`);
    if (!op_workflow(this.#name)) throw new Error(`workflow.not_found: no deployed Worker runs ${this.#name}.`);
    return id;
  }

  /** @param {Options} options */
  async #create({ id = crypto.randomUUID(), params = {}, retention }) {
    if (retention) throw new TypeError("`retention` is not implemented in edgelab: an instance is kept as long as the store.");
    const isNew = await instanceOf(this.#name, this.#checked(id)).create(params);
    return isNew ? new WorkflowInstance(this.#name, id) : undefined;
  }

  /** @param {Options} [options] */
  async create(options = {}) {
    const instance = await this.#create(options);
    if (!instance) throw new Error(`instance.already_exists: ${options.id}`);
    return instance;
  }

  /** Ids that are taken are passed over. @param {Options[]} batch */
  async createBatch(batch) {
    if (!(batch.length >= 1 && batch.length <= LARGEST_BATCH)) throw new Error(`A batch has from 1 to ${LARGEST_BATCH} instances.`);
    for (const { id } of batch) if (id !== undefined) this.#checked(id);
    return (await Promise.all(batch.map((options) => this.#create(options)))).filter(Boolean);
  }

  /** @param {string} id */
  async get(id) {
    const instance = new WorkflowInstance(this.#name, this.#checked(id));
    await instance.status();
    return instance;
  }
}
