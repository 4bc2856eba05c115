// The bar under the map of a saved run: which trial, and which moment of it.
import { byId, draw, h } from "./dom.js";
import { clock } from "./figures.js";

/** @import {Replay} from "./api.js" */
/** @import {Page} from "./main.js" */

export class Player {
  #page;
  #replay;
  #end;
  /** How many updates the lab has had. */
  #applied = 0;
  #now = 0;
  /** @type {number | undefined} While it plays: the page's clock at the trial's start. */
  #origin;

  /**
   * @param {Page} page
   * @param {Replay} replay
   */
  constructor(page, replay) {
    this.#page = page;
    this.#replay = replay;
    this.#end = replay.updates.at(-1)?.now_ms ?? 0;
    this.#seek(0);
  }

  draw() {
    if (this.#origin !== undefined) this.#seek(Math.min(performance.now() - this.#origin, this.#end));
    if (this.#now >= this.#end) this.#origin = undefined;
    const { trials, chosen } = this.#replay;
    const choose = (/** @type {{target: HTMLSelectElement}} */ { target }) => {
      location.search = `?trial=${target.value}`;
    };
    const slide = (/** @type {{target: HTMLInputElement}} */ { target }) => {
      this.#origin = undefined;
      this.#seek(target.valueAsNumber);
    };
    draw(
      byId("player"),
      h("button", { onclick: () => this.#toggle() }, this.#origin === undefined ? "Play" : "Pause"),
      h("input", { id: "time", type: "range", "aria-label": "Time", max: this.#end, oninput: slide }),
      h("output", {}, clock(this.#now)),
      h(
        "select",
        { "aria-label": "Trial", onchange: choose },
        trials.map((title, value) => h("option", { value, selected: value === chosen }, title)),
      ),
    );
    /** @type {HTMLInputElement} */ (byId("time")).valueAsNumber = this.#now;
  }

  #toggle() {
    const from = this.#now < this.#end ? this.#now : 0;
    this.#origin = this.#origin === undefined ? performance.now() - from : undefined;
    this.#page.redraw();
  }

  /** @param {number} ms */
  #seek(ms) {
    const { lab, redraw } = this.#page;
    const { updates } = this.#replay;
    if (ms < this.#now) {
      lab.forget();
      this.#applied = 0;
    }
    while (this.#applied < updates.length && updates[this.#applied].now_ms <= ms) lab.apply(updates[this.#applied++]);
    this.#now = ms;
    redraw();
  }
}
