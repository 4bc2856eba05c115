// A Hyperdrive binding: where a PostgreSQL driver finds the proxy that runs in this process.

import { lazily } from "ext:workers/lazy.js";

/** @type {() => typeof import("ext:io/cloudflare_sockets.js")} */
const sockets = lazily("ext:io/cloudflare_sockets.js");

const PORT = 5432;
/** The proxy takes these and no others. Only the pool has the database's own. */
const USER = "hyperdrive";
const PASSWORD = "hyperdrive";

class Hyperdrive {
  /**
   * @param {string} id
   * @param {string} host
   */
  constructor(id, host) {
    this.host = host;
    this.port = PORT;
    this.user = USER;
    this.password = PASSWORD;
    this.database = id;
    this.connectionString = `postgresql://${USER}:${PASSWORD}@${host}:${PORT}/${encodeURIComponent(id)}?sslmode=disable`;
    Object.freeze(this);
  }

  connect() {
    return sockets().connect({ hostname: this.host, port: this.port });
  }

  get [Symbol.toStringTag]() {
    return "Hyperdrive";
  }
}

/** @param {{ id: string, host: string }} binding */
export function hyperdrive({ id, host }) {
  return new Hyperdrive(id, host);
}
