// Malformed options of R2, KV and an object's storage: which are refused, and what the store holds afterwards.
import { DurableObject } from "cloudflare:workers";

const attempt = async (f) => {
  try {
    return (await f()) ?? null;
  } catch {
    return "throws";
  }
};

async function each(inputs, f) {
  const out = {};
  for (const [name, input] of Object.entries(inputs)) out[name] = await f(input);
  return out;
}

const PRIMITIVES = { text: "x", number: 1, boolean: true };
const NOT_OBJECTS = { ...PRIMITIVES, null: null };
const within = (key, inputs) => Object.fromEntries(Object.entries(inputs).map(([name, it]) => [`${key} ${name}`, { [key]: it }]));

async function r2(BUCKET) {
  const { etag, httpEtag } = await BUCKET.put("k", "old");
  const headers = (name, values) => Object.fromEntries(values.map((value) => [`${name}: ${value}`, new Headers({ [name]: value })]));
  const lists = ["", ",", "*", `*, "a"`, `"a" *`, `"a",`, `, "a"`, `"a",,${httpEtag}`, `"a"\t,\t${httpEtag}`, `"a"${httpEtag}`,
    `b, ${httpEtag}`, `${httpEtag}, "`, `W/`, `W"a"`, `w/"a"`, `W/ "a"`, `W/W/"a"`, `""`, `"a,b"`, `"*"`, `"a*`];
  const conditions = {
    ...NOT_OBJECTS,
    ...headers("if-match", lists),
    ...headers("if-none-match", lists),
    ...within("etagMatches", { null: null, empty: "", number: 1, list: [etag], weak: `W/${httpEtag}`, unclosed: `"${etag}` }),
    ...within("etagDoesNotMatch", { null: null, empty: "", list: [etag], quoted: httpEtag }),
    ...within("uploadedBefore", { null: null, invalid: new Date(NaN), text: "yesterday", iso: "2999-01-01", number: 1, true: true, object: {} }),
    ...within("uploadedAfter", { null: null, invalid: new Date(NaN), text: "yesterday", iso: "2001-01-01", number: 1, true: true, object: {} }),
  };
  const writes = {
    ...NOT_OBJECTS,
    ...within("onlyIf", conditions),
    ...within("httpMetadata", { ...NOT_OBJECTS, badExpiry: { cacheExpiry: "soon" }, invalidExpiry: { cacheExpiry: new Date(NaN) } }),
    ...within("customMetadata", PRIMITIVES),
    ...within("md5", { ...NOT_OBJECTS, empty: "" }),
    ...within("ssecKey", { ...NOT_OBJECTS, empty: "", short: new Uint8Array(31) }),
  };
  const put = async (options) => {
    await BUCKET.put("k", "old");
    const outcome = await attempt(async () => Boolean(await BUCKET.put("k", "new", options)));
    return `${outcome}, ${await attempt(async () => (await BUCKET.get("k")).text())}`;
  };
  const out = { put: await each(writes, put) };
  await BUCKET.put("k", "0123456789");
  const ranges = { ...NOT_OBJECTS, header: "bytes=0-1", empty: {}, text_offset: { offset: "x" }, null_offset: { offset: null }, null_length: { length: null }, nan: { length: NaN } };
  out.get = await each({ ...NOT_OBJECTS, ...within("range", ranges) }, (options) => attempt(async () => (await BUCKET.get("k", options)).text()));
  const listings = { ...NOT_OBJECTS, ...within("limit", NOT_OBJECTS), ...within("include", { ...PRIMITIVES, empty: "" }), ...within("prefix", PRIMITIVES) };
  out.list = await each(listings, (options) => attempt(async () => (await BUCKET.list(options)).objects.length));
  out.create = await each(NOT_OBJECTS, (options) => attempt(async () => (await BUCKET.createMultipartUpload("m", options)).key));
  const upload = await BUCKET.createMultipartUpload("m");
  out.part = await each(NOT_OBJECTS, (options) => attempt(async () => (await upload.uploadPart(1, "a", options)).partNumber));
  out.noValue = [await attempt(async () => (await BUCKET.put("k")).size), (await BUCKET.head("k")).size];
  out.noKey = [await attempt(() => BUCKET.delete()), await attempt(() => BUCKET.get()), await attempt(async () => (await BUCKET.put(undefined, "a")).key)];
  return out;
}

async function kv(KV) {
  let count = 0;
  const put = async (options) => {
    const key = `k${count++}`;
    const outcome = await attempt(() => KV.put(key, "new", options));
    return `${outcome}, ${(await KV.list({ prefix: key })).keys.map((it) => (it.expiration ? "expires" : "kept"))}`;
  };
  const numbers = { ...NOT_OBJECTS, nan: NaN, zero: 0, digits: "600", huge: 2 ** 31, infinite: Infinity, date: new Date(4e12) };
  const out = { put: await each({ ...NOT_OBJECTS, ...within("expirationTtl", numbers), ...within("expiration", numbers), ...within("metadata", { function: () => 1, symbol: Symbol() }) }, put) };
  await KV.put("a", "1");
  out.get = await each({ ...NOT_OBJECTS, ...within("type", NOT_OBJECTS), ...within("cacheTtl", NOT_OBJECTS) }, (options) => attempt(() => KV.get("a", options)));
  out.list = await each(NOT_OBJECTS, (options) => attempt(async () => (await KV.list(options)).keys.length > 1));
  out.noValue = [await attempt(() => KV.put("a")), await KV.get("a")];
  out.noKey = [await attempt(() => KV.delete()), await attempt(() => KV.get())];
  return out;
}

export class Obj extends DurableObject {
  async run() {
    const { storage } = this.ctx;
    await storage.put({ a: 1, b: 2 });
    const listings = { ...NOT_OBJECTS, ...within("limit", NOT_OBJECTS) };
    return {
      list: await each(listings, (options) => attempt(async () => (await storage.list(options)).size)),
      syncList: await each(NOT_OBJECTS, (options) => attempt(() => [...storage.kv.list(options)].length)),
      alarm: await each({ ...NOT_OBJECTS, digits: "4000000000000", invalid: new Date(NaN), list: [4e12] }, (when) => attempt(async () => void [await storage.setAlarm(when), await storage.deleteAlarm()])),
      put: await each({ list: ["c", "d"] }, (entries) => attempt(async () => (await storage.put(entries), [...(await storage.list()).keys()].join()))),
    };
  }

  alarm() {}
}

export default {
  async fetch(request, env) {
    const stubs = await each(NOT_OBJECTS, (options) => attempt(() => Boolean(env.OBJECTS.getByName("a", options))));
    const ids = await each(NOT_OBJECTS, (options) => attempt(() => Boolean(env.OBJECTS.newUniqueId(options))));
    return Response.json({ r2: await r2(env.BUCKET), kv: await kv(env.KV), objects: await env.OBJECTS.getByName("a").run(), stubs, ids });
  },
};
