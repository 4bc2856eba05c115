// Node's modules and globals.

import crypto, { createHash } from "node:crypto";
import { EventEmitter, once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { text } from "node:stream/consumers";
import { StringDecoder } from "node:string_decoder";
import tls from "node:tls";
import path from "path";

export async function modules() {
  const emitter = new EventEmitter();
  setImmediate(() => emitter.emit("late", 7));
  const decoder = new StringDecoder("utf8");
  return {
    event: await once(emitter, "late"),
    base64: Buffer.from("é").toString("base64"),
    split: [decoder.write(Buffer.from([0xc3])), decoder.write(Buffer.from([0xa9]))],
    md5: createHash("md5").update("a").update("bc").digest("hex"),
    // From RFC 2202 and RFC 6070.
    hmac: crypto.createHmac("sha1", "Jefe").update("what do ya want for nothing?").digest("hex"),
    pbkdf2: crypto.pbkdf2Sync("password", "salt", 2, 20, "sha1").toString("hex"),
    path: path.join("a", "..", "b"),
    variable: globalThis.process.env.WEB,
      };
}

/** The origin answers with the protocol that it was reached by. @param {{ WEB: string }} env */
export async function clients({ WEB }) {
  const sockets = [net.connect(80, WEB), tls.connect(443, WEB)];
  for (const socket of sockets) socket.write(`GET / HTTP/1.0\r\nHost: ${WEB}\r\n\r\n`);
  const responses = [http.get(`http://${WEB}/`), https.request({ host: WEB, method: "POST" }).end("a")].map((request) => once(request, "response"));
  return {
    sockets: await Promise.all(sockets.map(async (socket) => (await text(socket)).split("\r\n\r\n")[1])),
    requests: await Promise.all(responses.map(async (response) => text((await response)[0]))),
    shut: (await once(net.connect(81, WEB), "error"))[0].code,
  };
}
