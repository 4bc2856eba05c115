// The lab as the page knows it: the world, and what the updates have said since.

/** @import {Action, Client, Fault, LabEvent, Level, Link, Node, Update, World} from "./api.js" */

/** How far back the charts go. */
export const HISTORY_MS = 30_000;
const EVENTS_KEPT = 4000;
/** As many as style.css has. */
const HUES = 8;
/** What a double click does: the first of these that the target takes. */
const USUAL_FAULTS = { server: ["crash"], other: ["blackhole", "cut", "shutdown"] };

/** @param {string} words */
export const verb = (words) => words.split(" ")[0];

export class Lab {
  now = 0;
  /** @type {Client[]} */
  clients = [];
  /** @type {Fault[]} */
  faults = [];
  /** @type {Action[]} */
  actions = [];
  /** @type {LabEvent[]} */
  events = [];
  /** @type {Map<string, {at: number, rtt: number | null}[]>} */
  history = new Map();
  /** @type {{at: number, levels: Level[]}[]} The newest is last. */
  load = [];

  /** @param {World} world */
  constructor(world) {
    this.world = world;
    this.nodes = new Map(world.nodes.map((node) => [node.name, node]));
    this.links = new Map(world.links.map((link) => [link.name, link]));
  }

  /** @param {Update} update */
  apply(update) {
    this.now = update.now_ms;
    this.clients = update.clients;
    this.faults = update.faults ?? this.faults;
    this.actions = update.actions ?? this.actions;
    if (update.events?.length) this.events = [...this.events, ...update.events].slice(-EVENTS_KEPT);
    this.load = [...this.load.filter(({ at }) => at > this.now - HISTORY_MS), { at: this.now, levels: update.load }];
    for (const { name, pop, rtt_ms } of this.clients) {
      const recent = this.history.get(name)?.filter(({ at }) => at > this.now - HISTORY_MS) ?? [];
      this.history.set(name, [...recent, { at: this.now, rtt: pop ? rtt_ms : null }]);
    }
  }

  get levels() {
    return this.load.at(-1)?.levels ?? [];
  }

  /** @param {string} name A node's or a link's. */
  find(name) {
    return this.nodes.get(name) ?? this.links.get(name);
  }

  /** @param {string} name */
  faultsOn(name) {
    return this.faults.filter(({ nodes, links }) => nodes.includes(name) || links.includes(name));
  }

  /**
   * The words that restore a target if it has a fault, and that break it otherwise.
   * @param {Node | Link} target
   */
  toggle(target) {
    if (this.faultsOn(target.name).length > 0) return `restore ${target.name}`;
    const verbs = USUAL_FAULTS["kind" in target && target.kind === "server" ? "server" : "other"];
    return (
      verbs.flatMap((usual) => target.faults.filter((words) => verb(words) === usual)).at(0) ?? target.faults.at(0)
    );
  }

  /**
   * The PoP that the last action took a client away from.
   * @param {Client} client
   */
  left({ name, pop }) {
    const before = this.actions.at(-1)?.outages.find(({ client }) => client === name)?.from_pop;
    return before && before !== pop ? before : undefined;
  }

  /** @param {string} pop */
  servers(pop) {
    return this.world.pops.find(({ name }) => name === pop)?.servers ?? [];
  }

  /**
   * The class that gives a PoP's colour.
   * @param {string | null} pop
   */
  hue(pop) {
    return hue(this.world.pops.findIndex(({ name }) => name === pop));
  }
}

/** @param {number} index */
export const hue = (index) => (index < 0 ? "" : `hue-${index % HUES}`);
