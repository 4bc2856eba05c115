// What `edgelab dashboard` says to its page.
//
// The printed URL is `http://127.0.0.1:PORT/#SECRET`. The page's own files need no secret. Every request under
// `/api/` carries `Authorization: Bearer SECRET`, so the stream is read with `fetch` and not with `EventSource`.
// The policy is `default-src 'none'`, with 'self' for scripts, styles, images and connections: no inline script,
// no `<style>` and no `style` attribute (`element.style.x = …` works).
//
//   GET  /api/world[/TRIAL]          World. It is all that a saved run has, and TRIAL is a place in its `trials`
//   GET  /api/stream                 an Update on each line, until the lab or the dashboard ends
//   POST /api/fault                  {"words": "blackhole lhr"} → Applied, once the fault is in force
//   POST /api/preview                the same words → Forecast, and nothing is applied
//   GET  /api/routes/NODE[/ADDRESS]  Panel<Routes>; by default for the address that the clients probe
//   GET  /api/buckets/POP            Panel<Buckets>
//   GET  /api/deployments            Panel<Deployment[]>
//
// Any status but 200 comes with a Refusal: 400 bad words, 401 no secret, 403 another site, 404, 502 the lab failed.
// Every `*_ms` that is a moment counts from the dashboard's start, and is negative before it.

export interface Refusal {
  error: string;
}

export interface World {
  lab: string;
  /** The prefix that the clients probe, and its service address. */
  prefix: string;
  address: string;
  /** Between one client's probes, and so the resolution of an outage. */
  probe_every_ms: number;
  /** All but the wire. A PoP's router has the PoP's name. */
  nodes: Node[];
  pops: { name: string; servers: string[] }[];
  transits: { name: string; asn: number; routers: string[] }[];
  /** Long-haul links, and ports at exchanges. A PoP's LAN is not among them. */
  links: Link[];
  /** Each shore as longitude and latitude by turns, in tenths of a degree. */
  land: number[][];
  /** If this is a saved run, and no lab. */
  replay?: Replay;
}

export interface Replay {
  /** The title of each trial, and the place of this one among them. */
  trials: string[];
  chosen: number;
  simulated: boolean;
  /** In order of time, from the trial's start. */
  updates: Update[];
}

export interface Forecast {
  words: string;
  moves: { from: string | null; to: Expected }[];
  /** Why there may be other moves. */
  doubt: string | null;
}

/** A client as the model expects it, once routes have settled. */
export interface Expected {
  client: string;
  pop: string | null;
  rtt_ms: number | null;
  path: string[];
}

export interface Node {
  name: string;
  kind: "client" | "transit-router" | "pop-router" | "server" | "route-server" | "core" | "origin" | "guest";
  /** The PoP, transit or exchange that it is part of. */
  of: string | null;
  lat: number;
  lon: number;
  city: string;
  asn: number | null;
  /** Whether it speaks BGP, and so has a panel of routes. */
  bgp: boolean;
  /** The faults that it takes, with a sample value where one is needed: `cut lhr`, `delay lhr 40ms`. */
  faults: string[];
}

export interface Link {
  /** As `edgelab fault` takes it: `lhr:atlantic-lhr`. */
  name: string;
  ends: [string, string];
  rtt_ms: number;
  faults: string[];
}

/** The first has every key but the last two. After it, a key that is left out has not changed. At least four come a second. */
export interface Update {
  now_ms: number;
  clients: Client[];
  /** Each PoP, followed by those of its uplinks that have a capacity. Empty if the lab has no capacity. */
  load: Level[];
  /** All that are in force, whoever made them. */
  faults?: Fault[];
  /** The last 20, oldest first, whoever made them. */
  actions?: Action[];
  /** Only those not sent before, 200 at most. */
  events?: LabEvent[];
  /** The last update: why there will be no more. */
  gone?: string;
  /** The last update: `edgelab apply` has given the lab another World, which has a stream of its own. */
  revised?: true;
}

export interface Client {
  name: string;
  /** The PoP that answered its newest probe. Null while nothing answers. */
  pop: string | null;
  /** Those of that PoP which answered lately. Each probe is a new flow. */
  servers: string[];
  /** The median of its last few answers from that PoP. */
  rtt_ms: number | null;
  /** The nodes that its packets cross by the kernels' routes, from itself to a PoP's router or to where routes end. */
  path: string[];
}

/** In the unit of `demand`, as the mean of the last moment. */
export interface Level {
  name: string;
  load: number;
  capacity: number | null;
  dropped: number;
  /** Whether its PoP is doing what its `overload` says. */
  shedding: boolean;
}

export interface Fault {
  words: string;
  /** The words that undo it, and no other. */
  restore: string;
  /** What it still holds: its target if that is a node, and servers or routers. */
  nodes: string[];
  /** By `Link.name`: those that it still breaks or slows, or whose session it changes. */
  links: string[];
}

export interface Applied {
  words: string;
  /** `edgelab --lab tiny fault blackhole lhr` */
  command: string;
}

export interface Action extends Applied {
  id: number;
  at_ms: number;
  /** `measuring`: the figures can still change. `unmeasured`: it was made before the dashboard started. */
  state: "measuring" | "measured" | "unmeasured";
  /** Only the clients that lost a probe or moved. A loss is known a second after it. */
  outages: Outage[];
  /** Those that it acts on, or whose routes the model expects it to change. */
  nodes: string[];
}

/** As in an experiment's summary. */
export interface Outage {
  client: string;
  from_pop: string | null;
  to_pop: string | null;
  sent: number;
  lost: number;
  gaps: number;
  /** Which figure fits: `outage_ms`, `downtime_ms` or `loss_percent`, in this order. Null if nothing was lost. */
  impact: "outage" | "intermittent" | "loss" | null;
  /** From the first failure to the end of the last. Null while service has not returned. */
  outage_ms: number | null;
  downtime_ms: number;
  longest_gap_ms: number;
  loss_percent: number;
  /** From the action to the first probe that `to_pop` answered. Null if the PoP did not change. */
  moved_ms: number | null;
}

export interface LabEvent {
  id: number;
  at_ms: number;
  node: string;
  /** Such as `bfd-down`, `session-down`, `route` or `withdrawn`. */
  kind: string;
  detail: string;
}

/** What `command --json` prints. */
export interface Panel<T> {
  command: string;
  data: T;
}

export interface Buckets {
  pop: string;
  steering: string;
  table: number;
  /** The service addresses that it steers. The first table also has any others. */
  addresses: string[];
  others?: Buckets[];
  settled: boolean;
  servers: { name: string; live: boolean; serving: boolean; weight: number; buckets: number; second_hop_buckets: number }[];
  /** Indexes into `servers`. */
  buckets: { owner: number | null; second_hop: number | null }[];
}

export interface Deployment {
  name: string;
  version: number;
  action: string;
  /** Seconds since 1970. */
  time: number;
  url: string;
  size: number | null;
  /** The one PoP that serves it. */
  canary: string | null;
  routes: string[];
}

/** That of `edgelab routes NODE ADDRESS --why --json`. */
export interface Routes {
  node: string;
  choices: { net: string; why: string; routes: Route[] }[];
}

export interface Route {
  from: string;
  best: boolean;
  /** Whether it carries flows beside the best, by ECMP. */
  shares: boolean;
  local_pref: number | null;
  as_path: number[];
  med: number | null;
  cost: number;
  communities: string[];
  lost: { step: string; reason: string } | null;
}
