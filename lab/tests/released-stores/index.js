// `/write` puts something of every kind in the stores, and `/read` tells what they hold.
//
// data.tar.gz is the folder that edgelab b85f7e0 left after `edgelab dev . --state data`, one request for `/write`, and
// at once SIGTERM. So the alarm of `soon` has long been due, and has never rung.

import { DurableObject } from "cloudflare:workers";

const ssecKey = "ab".repeat(32);
const YEAR_2100 = 4102444800;
const DATABASES = ["SHOP", "BY_NAME", "BY_ID"];

export class Room extends DurableObject {
  async write(alarm) {
    await this.ctx.storage.put("guests", new Map([["ann", new Date(0)]]));
    this.ctx.storage.sql.exec("CREATE TABLE messages AS SELECT 'hello' AS text");
    await this.ctx.storage.setAlarm(alarm);
  }

  async read() {
    const { storage } = this.ctx;
    const { text } = storage.sql.exec("SELECT text FROM messages").one();
    return [[...(await storage.get("guests"))], text, await storage.getAlarm()];
  }

  async alarm() {
    await this.env.KV.put("rung", this.ctx.id.name);
  }
}

async function write(env) {
  await env.KV.put("tea", "3", { metadata: { by: "ann" } });
  await env.R2.put("plain", "a cat", { httpMetadata: { contentType: "text/plain" }, customMetadata: { by: "bob" } });
  await env.R2.put("keyed", "a secret cat", { ssecKey });
  const upload = await env.R2.createMultipartUpload("unfinished", { ssecKey });
  await env.KV.put("upload", JSON.stringify([upload.uploadId, await upload.uploadPart(1, "half a cat")]));
  for (const name of DATABASES) await env[name].exec(`CREATE TABLE t AS SELECT '${name}' AS name`);
  await env.ROOMS.getByName("late").write(YEAR_2100 * 1000);
  await env.ROOMS.getByName("soon").write(Date.now() + 20_000);
  return "written";
}

async function read(env) {
  const text = (key, options) => env.R2.get(key, options).then((object) => object.text(), () => "refused");
  const { value, metadata } = await env.KV.getWithMetadata("tea");
  const { etag, httpMetadata, customMetadata } = await env.R2.head("plain");
  const [uploadId, part] = await env.KV.get("upload", "json");
  await env.R2.resumeMultipartUpload("unfinished", uploadId).complete([part]);
  return {
    kv: [value, metadata],
    r2: [await text("plain"), etag, httpMetadata, customMetadata],
    keyed: [await text("keyed", { ssecKey }), await text("keyed", { ssecKey, range: { offset: 2 } }), await text("keyed")],
    upload: await text("unfinished", { ssecKey }),
    d1: await Promise.all(DATABASES.map((name) => env[name].prepare("SELECT name FROM t").first("name"))),
    objects: [await env.ROOMS.getByName("late").read(), await env.ROOMS.getByName("soon").read()],
  };
}

export default {
  async fetch(request, env) {
    return Response.json(await (request.url.endsWith("/write") ? write(env) : read(env)));
  },
};
