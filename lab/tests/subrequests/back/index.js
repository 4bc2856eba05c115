// What `front` reaches by URL, by a service binding and by RPC.

import { env, RpcTarget, WorkerEntrypoint } from "cloudflare:workers";

let disposed = 0;

class Counter extends RpcTarget {
  #count = 0;
  add(amount) {
    return (this.#count += amount);
  }
  [Symbol.dispose]() {
    disposed++;
  }
}

export class Tools extends WorkerEntrypoint {
  field = "hidden";
  get greeting() {
    return `${this.env.GREETING} ${env.GREETING}`;
  }
  get disposed() {
    return disposed;
  }
  mutate(value) {
    value.list.push(2);
    return value;
  }
  fail() {
    throw Object.assign(new RangeError("mine"), { code: 7 });
  }
  async callBack(double) {
    return (await double(20)) + 1;
  }
  counter() {
    return new Counter();
  }
  mirror(request) {
    return new Response(request.body, { status: 201 });
  }
  spin() {
    for (;;);
  }
  fetch(request) {
    return new Response(`tools ${request.url}`);
  }
}

/** About a millisecond of CPU. */
function work() {
  let sum = 0;
  for (let step = 0; step < 200_000; step++) sum += Math.sqrt(step);
  return sum;
}

export default {
  async fetch(request) {
    const { pathname } = new URL(request.url);
    if (pathname === "/cached") return (await caches.default.match("https://key.test/0")) ?? new Response("miss");
    if (pathname === "/mirror") return new Response(request.body);
    if (pathname !== "/socket") return new Response(`back ${request.url}`);
    const [client, server] = Object.values(new WebSocketPair());
    server.accept();
    server.addEventListener("message", ({ data }) => {
      if (data === "bye") server.close(4002, "back");
      else server.send(data === "work" ? work() : data);
    });
    return new Response(null, { status: 101, webSocket: client });
  },
};
