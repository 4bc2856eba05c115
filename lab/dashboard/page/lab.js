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

/** Without case, accents or hyphens. @param {string} text */
const plain = (text) => text.normalize("NFD").replaceAll(/\p{M}/gu, "").replaceAll("-", " ").toLowerCase();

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
  /** @type {Map<string, Fault[]>} */
  #faultsByName = new Map();

  /** @param {World} world */
  constructor(world) {
    this.world = world;
    this.nodes = new Map(world.nodes.map((node) => [node.name, node]));
    this.links = new Map(world.links.map((link) => [link.name, link]));
    this.pops = new Map(world.pops.map((pop, index) => [pop.name, { ...pop, index }]));
  }

  /** Goes back to before the first update. */
  forget() {
    [this.events, this.load, this.history] = [[], [], new Map()];
  }

  /** @param {Update} update */
  apply(update) {
    this.now = update.now_ms;
    this.clients = update.clients;
    if (update.faults) this.#setFaults(update.faults);
    this.actions = update.actions ?? this.actions;
    // Another tab may pass on events that this one has had.
    const known = new Set(update.events?.length ? this.events.map(({ id }) => id) : []);
    const news = update.events?.filter(({ id }) => !known.has(id)) ?? [];
    if (news.length > 0) this.events = [...this.events, ...news].slice(-EVENTS_KEPT);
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
    return this.#faultsByName.get(name) ?? [];
  }

  /** @param {Fault[]} faults */
  #setFaults(faults) {
    const names = new Set(faults.flatMap(({ nodes, links }) => [...nodes, ...links]));
    const on = (/** @type {string} */ name) => faults.filter(({ nodes, links }) => nodes.includes(name) || links.includes(name));
    this.faults = faults;
    this.#faultsByName = new Map([...names].map((name) => [name, on(name)]));
  }

  /**
   * The words that restore a target if it has a fault, and that break it otherwise.
   * @param {Node | Link} target
   */
  toggle(target) {
    return this.faultsOn(target.name).length > 0 ? `restore ${target.name}` : this.usualFault(target);
  }

  /** @param {Node | Link} target */
  usualFault(target) {
    const verbs = USUAL_FAULTS["kind" in target && target.kind === "server" ? "server" : "other"];
    return (
      verbs.flatMap((usual) => target.faults.filter((words) => verb(words) === usual)).at(0) ?? target.faults.at(0)
    );
  }

  /**
   * What a client noticed of the latest action that it noticed at all.
   * @param {string} name
   */
  noticed(name) {
    return this.actions.flatMap(({ outages }) => outages).findLast(({ client }) => client === name);
  }

  /**
   * The best match for what was typed: by its name, or else by its city, where a PoP comes first.
   * @param {string} text
   */
  search(text) {
    const [wanted, all] = [plain(text), [...this.nodes.values(), ...this.links.values()]];
    const placed = this.world.nodes.toSorted((a, b) => Number(b.kind === "pop-router") - Number(a.kind === "pop-router"));
    return (
      all.find(({ name }) => plain(name) === wanted) ??
      placed.find(({ city }) => plain(city).startsWith(wanted)) ??
      all.find(({ name }) => plain(name).includes(wanted)) ??
      placed.find(({ city }) => plain(city).includes(wanted))
    );
  }

  /**
   * The PoP that an action last took a client away from.
   * @param {Client} client
   */
  left({ name, pop }) {
    const before = this.noticed(name)?.from_pop;
    return before && before !== pop ? before : undefined;
  }

  /** @param {string} pop */
  servers(pop) {
    return this.pops.get(pop)?.servers ?? [];
  }

  /**
   * The class that gives a PoP's colour.
   * @param {string | null} pop
   */
  hue(pop) {
    return hue(this.pops.get(pop ?? "")?.index ?? -1);
  }
}

/** @param {number} index */
export const hue = (index) => (index < 0 ? "" : `hue-${index % HUES}`);
