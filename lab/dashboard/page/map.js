// The world map: links, each client's path over them, and the nodes with their labels.
import { Camera } from "./camera.js";
import { byId, draw, h } from "./dom.js";
import { duration } from "./figures.js";
import { verb } from "./lab.js";
import { arc, label, project, spread } from "./layout.js";
import { cross, legend, marker, size } from "./markers.js";

/** @import {Client, Expected, Link, Node} from "./api.js" */
/** @import {Box} from "./layout.js" */
/** @import {Page} from "./main.js" */

/** Where nodes share a city, the earlier kind gets the true spot. Servers are drawn with their PoP. */
const KINDS = ["pop-router", "client", "transit-router", "route-server", "core", "origin", "guest"];
/** With more nodes than this on screen, details are left for a closer look. */
const CROWD = 45;
/** In pixels. Even a link inside one city must be long enough to click. */
const SHORTEST_LINK = 13;

export class WorldMap {
  #page;
  #nodes;
  #camera;
  #ruler = document.createElement("canvas").getContext("2d");
  /** @type {Map<string, Box> | undefined} Kept until the camera moves, so that nothing slips from under the pointer. */
  #boxes;
  #crowded = false;
  /** @type {unknown[]} What the links and the markers were last drawn from. */
  #basis = [];

  /** @param {Page} page */
  constructor(page) {
    const { nodes, land } = page.lab.world;
    this.#page = page;
    this.#nodes = KINDS.flatMap((kind) => nodes.filter((node) => node.kind === kind));
    this.#camera = new Camera(byId("map"), this.#nodes.map(project), () => {
      this.#boxes = undefined;
      page.redraw();
    });
    byId("zoom-in").onclick = () => this.#camera.zoom(1.5);
    byId("zoom-out").onclick = () => this.#camera.zoom(1 / 1.5);
    byId("fit").onclick = () => this.#camera.fit();
    byId("land").setAttribute("d", [-360, 0, 360].flatMap((turn) => land.map((ring) => shore(ring, turn))).join(""));
    draw(byId("legend"), legend());
  }

  /** @param {string} name A node's or a link's. */
  reveal(name) {
    const node = this.#page.lab.nodes.get(this.#page.lab.links.get(name)?.ends[0] ?? name);
    if (node) this.#camera.reveal(this.#camera.toScreen(project(node)));
  }

  draw() {
    const { lab, selected, preview } = this.#page;
    const { x, y, scale, width, height } = this.#camera;
    const boxes = (this.#boxes ??= this.#place());
    byId("world").setAttribute(
      "transform",
      `translate(${width / 2} ${height / 2}) scale(${scale}) translate(${-x} ${-y})`,
    );
    byId("map").classList.toggle("crowded", this.#crowded);
    // A large lab has thousands of links and nodes, and most updates change none of them.
    const basis = [boxes, lab.faults, selected, lab.clients.map(({ pop }) => pop).join()];
    if (basis.some((part, index) => part !== this.#basis[index])) {
      draw(
        byId("links"),
        lab.world.links.map((link) => this.#link(link)),
      );
      draw(
        byId("markers"),
        this.#nodes.map((node) => marker(this.#page, node, this.#box(node.name), this.#crowded)),
      );
    }
    this.#basis = basis;
    const moves = preview.forecast?.moves ?? [];
    draw(
      byId("routes"),
      lab.clients.map((client) => this.#route(client)),
      moves.map(({ to }) => this.#foreseen(to)),
    );
    draw(byId("labels"), this.#labels([...boxes.values()]));
  }

  #place() {
    const { width, height } = this.#camera;
    const spots = this.#nodes.map((node) => this.#camera.toScreen(project(node)));
    this.#crowded = spots.filter(({ x, y }) => x > 0 && y > 0 && x < width && y < height).length > CROWD;
    const sizes = this.#nodes.map((node) => size(this.#page.lab, node, this.#crowded));
    const wanted = this.#nodes.map(({ kind }, index) => {
      const gap = kind === "transit-router" && !this.#crowded ? 2 * SHORTEST_LINK : 0;
      return { ...spots[index], width: sizes[index].width + gap, height: sizes[index].height + gap };
    });
    return new Map(spread(wanted).map((box, index) => [this.#nodes[index].name, { ...box, ...sizes[index] }]));
  }

  /** @param {string} name */
  #box(name) {
    const box = this.#boxes?.get(name) ?? this.#boxes?.get(this.#page.lab.nodes.get(name)?.of ?? "");
    if (!box) throw new Error(`${name} is not on the map`);
    return box;
  }

  /** @param {string} from @param {string} to */
  #arc(from, to) {
    return arc(this.#box(from), this.#box(to), this.#camera.period);
  }

  /** @param {Link} link */
  #link({ name, ends, rtt_ms }) {
    const { lab, selected, target } = this.#page;
    const { path, middle } = this.#arc(...ends);
    const broken = lab.faultsOn(name).length > 0;
    const classes = ["link", broken && "broken", name === selected && "chosen", ends.includes(selected) && "near"];
    return h(
      "g",
      { ...target(name, `Link ${name}`), class: classes.filter(Boolean).join(" ") },
      h("title", {}, `${name}, ${duration(rtt_ms)}`),
      h("path", { class: "reach", d: path }),
      h("path", { class: "line", d: path }),
      broken && cross(this.#camera.wrap(middle.x), middle.y),
    );
  }

  /** @param {Client} client */
  #route({ name, pop, path }) {
    const { lab, selected } = this.#page;
    const emphasis = name === selected ? "chosen" : lab.nodes.get(selected)?.kind === "client" ? "faint" : "";
    return h("path", {
      key: name,
      "data-path": path.join(" "),
      class: `route ${pop ? lab.hue(pop) : "lost"} ${emphasis}`,
      d: this.#line(path),
    });
  }

  /** @param {Expected} client */
  #foreseen({ client, pop, path }) {
    const { x, y } = this.#box(client);
    return h(
      "g",
      { key: client, class: `foreseen ${pop ? this.#page.lab.hue(pop) : "lost"}`, "data-preview": `${client} ${pop}` },
      h("path", { d: this.#line(path) }),
      h("circle", { cx: x, cy: y, r: 13 }),
    );
  }

  /** @param {string[]} path */
  #line(path) {
    return path
      .slice(1)
      .map((to, index) => this.#arc(path[index], to).path)
      .join("");
  }

  /** @param {Box[]} taken */
  #labels(taken) {
    const { width, height } = this.#camera;
    const frame = { x: width / 2, y: height / 2, width, height };
    taken.push(...["zoom", "legend"].map((id) => boxOf(byId(id))));
    const wanted = this.#nodes.flatMap((node) => this.#caption(node) ?? []).sort((a, b) => a.rank - b.rank);
    return wanted.flatMap(({ name, texts, style }) => {
      const hop = this.#page.lab.clients.find((client) => client.name === name)?.path.at(-1);
      const font = style === "minor" ? 11 : 13;
      for (const text of texts) {
        const [lines, pitch] = [text.split("\n"), font + 2];
        const widest = Math.max(...lines.map((line) => this.#measure(line, font)));
        const room = { width: widest + 4, height: lines.length * pitch };
        const spot = label(this.#box(name), room, taken, frame, this.#box(hop ?? name));
        if (!spot) continue;
        const top = spot.y - (spot.height - pitch) / 2;
        const spans = lines.map((line, index) => h("tspan", { x: spot.x, y: top + index * pitch }, line));
        return h("text", { key: name, class: `label ${style}` }, spans);
      }
      return [];
    });
  }

  /**
   * What to write beside a node, the fullest first. A lower rank has first pick of the room.
   * @param {Node} node
   */
  #caption({ name, kind }) {
    const { lab, selected } = this.#page;
    const client = lab.clients.find((client) => client.name === name);
    if (client) {
      if (!client.pop) return { name, rank: 1, style: "bad", texts: [`${name}\nno answer`, "no answer"] };
      const [pop, rtt] = [`→ ${client.pop}`, duration(client.rtt_ms ?? 0)];
      const telling = name === selected || client.pop === selected || lab.left(client);
      if (this.#crowded && !telling) return undefined;
      return {
        name,
        rank: 2,
        style: "",
        texts: [`${name}\n${pop} ${rtt}`, `${name} ${pop} ${rtt}`, `${name}\n${pop}\n${rtt}`, name],
      };
    }
    const faults = lab.faultsOn(name).map(({ words }) => verb(words));
    const own = kind === "pop-router" ? [] : [name];
    if (faults.length > 0) return { name, rank: 0, style: "bad", texts: [[...own, ...faults].join(" ")] };
    if (this.#crowded && name !== selected) return undefined;
    return { name, rank: name === selected ? 0 : 3, style: "minor", texts: own };
  }

  /** @param {string} text @param {number} font In pixels, as in map.css. */
  #measure(text, font) {
    if (!this.#ruler) return text.length * font;
    this.#ruler.font = `${font > 11 ? 600 : 400} ${font}px ${getComputedStyle(document.body).fontFamily}`;
    return this.#ruler.measureText(text.replaceAll(/\d/g, "0")).width;
  }
}

/** @param {HTMLElement} element */
function boxOf({ offsetLeft, offsetTop, offsetWidth: width, offsetHeight: height }) {
  return { x: offsetLeft + width / 2, y: offsetTop + height / 2, width, height };
}

/**
 * @param {number[]} ring
 * @param {number} turn Degrees east, for the copies of the world on either side.
 */
function shore(ring, turn) {
  const points = Array.from({ length: ring.length / 2 }, (_, index) =>
    project({ lon: ring[2 * index] / 10 + turn, lat: ring[2 * index + 1] / 10 }),
  );
  return `M${points.map(({ x, y }) => `${x.toFixed(2)} ${y.toFixed(2)}`).join(" ")}z`;
}
