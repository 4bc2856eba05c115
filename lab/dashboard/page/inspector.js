// The column beside the map: the search box, the tabs, and the panel that they choose.
import { byId, draw, h } from "./dom.js";
import { faults, names } from "./faults.js";
import { load } from "./load.js";
import { buckets, deployments, routes } from "./panels.js";
import { ask, reason } from "./server.js";

/** @import {Panel} from "./api.js" */
/** @import {Page} from "./main.js" */

const TABS = /** @type {const} */ (["Faults", "Load", "Routes", "Buckets", "Deployments"]);
const REFRESH_MS = 1000;

export class Inspector {
  #page;
  /** @type {(typeof TABS)[number]} */
  #tab = "Faults";
  #entering = false;
  /** @type {{path: string, askedAt: number, waiting: boolean, answer?: Panel<any>, error?: string} | undefined} */
  #question;

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
    const known = [...page.lab.nodes.values(), ...page.lab.links.values()];
    draw(
      byId("names"),
      known.map((one) => h("option", { value: one.name }, "city" in one && one.city)),
    );
    const input = /** @type {HTMLInputElement} */ (byId("find"));
    const find = () => {
      const text = input.value.trim();
      if (!text) return;
      const name = page.lab.search(text)?.name;
      draw(byId("problem"), !name && `Nothing in this lab is called ${text}, or is there. Try a city, or a name on the map.`);
      if (!name) return;
      input.value = "";
      page.select(name);
    };
    input.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      find();
    };
    // A pick from the list of names is not typed.
    input.oninput = ({ inputType }) => (!inputType || inputType === "insertReplacementText") && find();
  }

  /** Hands the keyboard to the panel of what has just been selected. */
  enter() {
    if (!this.#subject()) this.#tab = "Faults";
    this.#entering = this.#page.selected !== "";
  }

  draw() {
    const tab = (/** @type {(typeof TABS)[number]} */ name) => {
      const onclick = () => {
        this.#tab = name;
        this.#page.redraw();
      };
      return h("button", { "aria-pressed": name === this.#tab, onclick }, name);
    };
    const panel = byId("panel");
    // A saved run has no routers to ask.
    draw(byId("tabs"), TABS.slice(0, this.#page.lab.world.replay ? 2 : undefined).map(tab));
    draw(panel, this.#panel());
    if (!this.#entering) return;
    this.#entering = false;
    panel.scrollTo(0, 0);
    (panel.querySelector("button") ?? panel).focus({ preventScroll: true });
  }

  /** The node whose routes or buckets go with the selection. */
  #subject() {
    const { lab, selected } = this.#page;
    const node = lab.nodes.get(selected);
    const client = lab.clients.find(({ name }) => name === selected);
    // A client with one transit has no choice of its own: its first router makes it.
    if (this.#tab === "Routes") return node?.bgp ? node.name : client?.path[1];
    if (this.#tab === "Buckets")
      return lab.world.pops.find(({ name }) => [selected, node?.of, client?.pop].includes(name))?.name;
    return undefined;
  }

  #panel() {
    const [page, subject] = [this.#page, this.#subject()];
    const { lab } = page;
    if (this.#tab === "Faults") return faults(page);
    if (this.#tab === "Load") return load(lab);
    if (this.#tab === "Deployments") return this.#asked("Deployments", "deployments", deployments);
    if (!subject) {
      const pops = names(
        page,
        "Choose a PoP",
        lab.world.pops.map(({ name }) => name),
      );
      const routers = lab.world.transits.flatMap(({ routers }) => routers);
      return [pops, this.#tab === "Routes" && names(page, "Or a transit's router", routers)];
    }
    const name = encodeURIComponent(subject);
    if (this.#tab === "Routes")
      return this.#asked(`Routes at ${subject}`, `routes/${name}`, (data) => routes(lab, data));
    return this.#asked(`Buckets at ${subject}`, `buckets/${name}`, buckets);
  }

  /**
   * A panel that shows the lab's latest answer to `path`, and keeps asking while it is in view.
   * @param {string} title
   * @param {string} path
   * @param {(data: any) => import("./dom.js").Child[]} show
   */
  #asked(title, path, show) {
    if (this.#question?.path !== path) this.#question = { path, askedAt: -Infinity, waiting: false };
    const question = this.#question;
    if (!question.waiting && performance.now() - question.askedAt > REFRESH_MS) {
      Object.assign(question, { waiting: true, askedAt: performance.now() });
      ask(path)
        .then(
          (answer) => Object.assign(question, { waiting: false, answer, error: undefined }),
          (error) => Object.assign(question, { waiting: false, answer: undefined, error: reason(error) }),
        )
        .then(this.#page.redraw);
    }
    const { answer, error } = question;
    const body = answer
      ? [h("code", { class: "command" }, answer.command), ...show(answer.data)]
      : [h("p", { class: error ? "card fault" : "quiet" }, error ?? "Asking the lab…")];
    return [h("h2", {}, title), ...body];
  }
}
