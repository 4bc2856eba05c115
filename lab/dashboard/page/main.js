// Joins the parts: an update or a click changes the state here, and the next frame draws all of it.
import { clients } from "./clients.js";
import { byId, draw, h } from "./dom.js";
import { count } from "./figures.js";
import { Inspector } from "./inspector.js";
import { Lab } from "./lab.js";
import { WorldMap } from "./map.js";
import { Preview } from "./preview.js";
import { Player } from "./replay.js";
import { ask, follow, reason, START_AGAIN, sentence } from "./server.js";
import { timeline } from "./timeline.js";

export class Page {
  /** The name of a node or a link, or empty. */
  selected = "";
  /** How many faults are on their way to the lab. */
  pending = 0;
  preview = new Preview(() => this.redraw());
  /** The last of those faults. They go one at a time, so they act in the order of the clicks. */
  #sent = Promise.resolve();
  /** Why no more updates come. */
  #gone = "";
  #due = false;
  /** @type {Partial<Pick<Lab, "actions" | "events">>} What the timeline shows. */
  #told = {};
  #map;
  #inspector;
  #player;

  /** @param {Lab} lab */
  constructor(lab) {
    this.lab = lab;
    this.#map = new WorldMap(this);
    this.#inspector = new Inspector(this);
    this.#player = lab.world.replay && new Player(this, lab.world.replay);
    document.title = `${lab.world.lab} · edgelab`;
    addEventListener("keydown", (event) => this.#key(event));
  }

  redraw = () => {
    if (this.#due) return;
    this.#due = true;
    requestAnimationFrame(() => {
      this.#due = false;
      this.#draw();
    });
  };

  /** @param {string} name */
  select = (name) => {
    this.selected = name;
    this.preview.show("");
    draw(byId("problem"));
    this.#map.reveal(name);
    this.#inspector.enter();
    this.redraw();
  };

  /** @param {string} words */
  act = (words) => {
    this.pending++;
    this.preview.show("");
    draw(byId("problem"));
    this.redraw();
    this.#sent = this.#sent.then(async () => {
      await ask("fault", { words }).then(
        () => byId("timeline").scrollTo(0, 0),
        (error) => draw(byId("problem"), reason(error)),
      );
      this.pending--;
      this.redraw();
    });
  };

  /**
   * The attributes that make a part of the map a button.
   * @param {string} name
   * @param {string} label
   */
  target = (name, label) => ({
    key: name,
    role: "button",
    tabindex: -1,
    "data-name": name,
    "aria-label": [label, ...this.lab.faultsOn(name).map(({ words }) => words)].join(", "),
    onclick: () => this.select(name),
    ondblclick: () => this.#toggle(name),
    onkeyup: (/** @type {KeyboardEvent} */ { key }) => key === "Tab" && this.#map.reveal(name),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      // Or the same press would go on to push the button that gets the focus.
      event.preventDefault();
      this.select(name);
    },
  });

  async follow() {
    await follow((update) => {
      if (update.revised) location.reload();
      else if (update.gone) this.#end(update.gone);
      else this.lab.apply(update);
      this.redraw();
    }).catch(console.warn);
    this.#end("the dashboard has stopped");
  }

  /** @param {string} why */
  #end(why) {
    this.#gone ||= why;
    draw(byId("problem"), `${sentence(this.#gone)} ${START_AGAIN}`);
    this.redraw();
  }

  /** @param {string} name */
  #toggle(name) {
    const target = this.lab.find(name);
    const words = target && this.lab.toggle(target);
    if (words && !this.#player) this.act(words);
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    if (event.key === "Enter" && event.repeat) {
      // A key held a moment too long would break and restore by turns.
      event.preventDefault();
    } else if (event.key === "Escape") {
      const marker = byId("network").querySelector(`[data-name="${CSS.escape(this.selected)}"]`);
      this.select("");
      (marker instanceof SVGElement ? marker : byId("map")).focus();
    } else if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
      event.preventDefault();
      byId("find").focus();
    }
  }

  #draw() {
    document.body.classList.toggle("stale", this.#gone !== "");
    this.#player?.draw();
    draw(byId("preview"), this.preview.caption());
    this.#map.draw();
    this.#inspector.draw();
    draw(byId("summary"), this.#summary());
    draw(byId("clients"), clients(this));
    // The timeline is long, and seldom changes.
    const { actions, events } = this.lab;
    if (actions !== this.#told.actions || events !== this.#told.events) draw(byId("timeline"), timeline(this.lab));
    this.#told = { actions, events };
  }

  #summary() {
    const { world, clients, faults } = this.lab;
    const lost = clients.filter(({ pop }) => !pop).length;
    const full = this.lab.levels.filter(({ dropped }) => dropped > 0).map(({ name }) => name);
    const sizes = [
      count(world.pops.length, "PoP"),
      count(world.transits.length, "transit"),
      count(clients.length, "client"),
    ];
    const origin = world.replay ? [`Replay of a ${world.replay.simulated ? "virtual" : "real"} run`] : [];
    const badge = (/** @type {boolean} */ bad, /** @type {string} */ text) =>
      h("span", { class: bad ? "state bad" : "state", role: "status" }, `${bad ? "✕" : "✓"} ${text}`);
    const badges = this.#gone
      ? [badge(true, `Not live: ${this.#gone}`)]
      : [
          badge(faults.length > 0, faults.length > 0 ? `${count(faults.length, "fault")} in force` : "No faults"),
          full.length > 0 && badge(true, `${full.length === 1 ? full[0] : full.length} overloaded`),
          clients.length > 0 &&
            badge(lost > 0, `${clients.length - lost} of ${count(clients.length, "client")} served`),
        ];
    return [
      h("h1", {}, "edgelab ", h("span", {}, world.lab)),
      h("p", { class: "counts" }, [...origin, ...sizes, world.address].join(" · ")),
      ...badges,
    ];
  }
}

// A new dashboard on the same port prints an address that differs only in its secret, which loads no page.
addEventListener("hashchange", () => location.reload());
try {
  const world = await ask(`world/${Number(new URLSearchParams(location.search).get("trial"))}`);
  const page = new Page(new Lab(world));
  if (!world.replay) await page.follow();
} catch (error) {
  draw(byId("panel"), h("h2", {}, "No lab to show"), h("p", { class: "card fault" }, reason(error)));
}
