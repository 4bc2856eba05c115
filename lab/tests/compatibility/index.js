// One probe for each change that the runtime has both sides of, under the name of the flag that turns it on.
import { DurableObject, env as importedEnv, RpcStub, RpcTarget, WorkerEntrypoint } from "cloudflare:workers";

/** @param {() => unknown} probe */
async function attempt(probe) {
  try {
    return (await probe()) ?? null;
  } catch (error) {
    return `throws ${error.name}`;
  }
}

/** @param {(() => unknown)[]} probes */
async function each(...probes) {
  const results = [];
  for (const probe of probes) results.push(await attempt(probe));
  return results;
}

/** @type {(target: EventTarget, type: string) => Promise<any>} */
const next = (target, type) => new Promise((resolve) => target.addEventListener(type, resolve, { once: true }));

/** @returns {WebSocket[]} */
function sockets() {
  const pair = Object.values(new WebSocketPair());
  for (const socket of pair) socket.accept();
  return pair;
}

/** @type {(bytes: Uint8Array, stream: TransformStream) => Promise<ArrayBuffer>} */
const through = (bytes, stream) => new Response(new Response(bytes).body.pipeThrough(stream)).arrayBuffer();

/** @type {(env: any, url: string, init?: RequestInit) => Promise<any>} What the callee saw. */
const echo = async (env, url, init) => (await env.CALLEE.fetch(url, init)).json();

/** @param {Error} error */
const fields = (error) => [error.constructor.name, error.name, error.message, error.code, error.cause];
const detailed = () => Object.assign(new Error("no", { cause: 1 }), { name: "Refusal", code: 7 });

// oxlint-disable-next-line no-eval
const atStartUp = attempt(() => (0, eval)("1 + 1"));

export class Callee extends WorkerEntrypoint {
  /** @param {Request} request */
  fetch({ method, url, headers }) {
    if (url.endsWith("/away")) return Response.redirect("http://other.test/");
    if (url.endsWith("/throw")) throw detailed();
    if (url.endsWith("/br")) return new Response("plain", { headers: { "content-encoding": "br" }, encodeBody: "manual" });
    return Response.json({ method, url, headers: Object.fromEntries(headers) });
  }
  take() {
    return "taken";
  }
  refuse() {
    throw detailed();
  }
}

export class Obj extends DurableObject {
  /** @param {Request} request */
  async fetch({ url }) {
    const { storage } = this.ctx;
    await storage.setAlarm(Date.now() + 3_600_000);
    await storage.deleteAll();
    return Response.json({ url, hasAlarm: (await storage.getAlarm()) !== null });
  }
  alarm() {}
}

const URLS = [
  "http://a.test/a//b/",
  "http://a.test//",
  "http://a.test",
  "http://a.test?q",
  "http://a.test/a/../b/./c",
  "http://a.test/%41%2f%7e é",
  "http://a.test/a:b@c,d;e=f+g[h]|{}'!$&()*",
  "http://a.test/%zz",
  "http://a.test/?a=b%20c&&d&e=%41/:é~'",
  "http://a.test/?a=%",
  "http://a.test/#%41 b",
  "http://a.test/a\\b",
  "HTTP://A.test:80/",
  "http:a.test",
  " http://a.test/",
  "mailto:ann@a.test",
];

/** @type {Record<string, (env: any, request: Request) => unknown>} */
const PROBES = {
  async formdata_parser_supports_files() {
    const form = new FormData();
    form.append("a", new File(["text"], "a.txt"));
    return typeof (await new Response(form).formData()).get("a");
  },
  fetch_refuses_unknown_protocols: async (env) => (await echo(env, "ftp://a.test/")).method,
  durable_object_fetch_requires_full_url: async ({ OBJECTS }) =>
    (await (await OBJECTS.get(OBJECTS.idFromName("a")).fetch("/path")).json()).url,
  async streams_byob_reader_detaches_buffer() {
    const view = new Uint8Array(4);
    const { value } = await new Response("ab").body.getReader({ mode: "byob" }).read(view);
    return [view.length, view[0], [...value]];
  },
  global_navigator: () => typeof navigator,
  async r2_list_honor_include({ BUCKET }) {
    await BUCKET.put("a", "", { customMetadata: { b: "c" } });
    return (await BUCKET.list()).objects[0].customMetadata;
  },
  url_standard: () =>
    each(
      ...URLS.map((url) => () => new URL(url).href),
      () => new URL("c//d", "http://a.test/a/b").pathname,
      () => Object.assign(new URL("http://a.test/"), { pathname: "/a//b" }).pathname,
      () => typeof URL.canParse,
    ),
  streams_enable_constructors: () =>
    each(
      () => typeof new ReadableStream(),
      () => typeof new WritableStream(),
      () => new Response("a").body instanceof ReadableStream,
    ),
  async transformstream_enable_standard_constructor() {
    const doubling = new TransformStream({ transform: (chunk, out) => [chunk, chunk].forEach((it) => out.enqueue(it)) });
    return [(await through(Uint8Array.of(1), doubling)).byteLength, doubling instanceof TransformStream];
  },
  http_headers_getsetcookie() {
    const headers = new Headers([["set-cookie", "a"], ["set-cookie", "b"]]);
    return [typeof headers.getSetCookie, [...headers.values()], headers.getAll("set-cookie")];
  },
  response_redirect_url_standard: () =>
    each(...["http://a.test", "http://a.test/%41 b", "http:a.test"].map((url) => () => Response.redirect(url).headers.get("location"))),
  urlsearchparams_delete_has_value_arg() {
    const params = new URLSearchParams("a=1&a=2");
    return [params.has("a", "3"), params.delete("a", "1"), `${params}`];
  },
  no_cf_botmanagement_default: (_, request) => request.cf.botManagement,
  async strict_compression_checks() {
    const packed = new Uint8Array(await through(Uint8Array.of(1, 2, 3), new CompressionStream("gzip")));
    const unpack = (bytes) => async () => (await through(bytes, new DecompressionStream("gzip"))).byteLength;
    return each(unpack(packed.slice(0, -4)), unpack(Uint8Array.of(...packed, 1)), unpack(packed.toReversed()));
  },
  async crypto_preserve_public_exponent() {
    const jwk = { kty: "RSA", e: "AQAB", n: `${"_".repeat(341)}w` };
    const key = await crypto.subtle.importKey("jwk", jwk, { name: "RSA-PSS", hash: "SHA-256" }, true, ["verify"]);
    return key.algorithm.publicExponent.constructor.name;
  },
  no_global_importscripts: () => each(() => typeof importScripts, () => importScripts("a.js")),
  fetcher_no_get_put_delete: ({ CALLEE }) =>
    each(
      async () => JSON.parse(await CALLEE.get("http://a.test/")).method,
      async () => (await CALLEE.get("http://a.test/", "json")).url,
      () => CALLEE.put("http://a.test/", "text"),
      () => CALLEE.delete("http://a.test/"),
    ),
  rpc: ({ CALLEE, OBJECTS }) => [typeof CALLEE.take, typeof OBJECTS.get(OBJECTS.idFromName("a")).take],
  brotli_content_encoding: async ({ CALLEE }) => (await CALLEE.fetch("http://a.test/br")).text().catch(() => "decoded"),
  async internal_stream_byob_return_view() {
    const reader = new Response("a").body.getReader({ mode: "byob" });
    await reader.read(new Uint8Array(4));
    return typeof (await reader.read(new Uint8Array(4))).value;
  },
  blob_standard_mime_type: () =>
    each(
      ...["Text/Plain; A=B", "text/html, text/plain", "nonsense", 'a/b; c="d"; e="f g"; c=h', "a/b;charset=x, a/b, */*"].map(
        (type) => async () => (await new Response("", { headers: { "content-type": type } }).blob()).type,
      ),
    ),
  fetch_standard_url: (env) =>
    each(
      ...["HTTP://A.test:80", "/relative"].map((url) => () => new Request(url).url),
      ...["http://a.test/a//b/../c", " http://a.test/"].map((url) => async () => (await echo(env, url)).url),
    ),
  upper_case_all_http_methods: () => each(...["post", "patch"].map((method) => () => new Request("http://a.test/", { method }).method)),
  cache_option_enabled: () => each(() => "cache" in Request.prototype, () => new Request("http://a.test/", { cache: "no-store" }).cache),
  enable_weak_ref: () => [typeof WeakRef, typeof FinalizationRegistry],
  enable_navigator_language: () => [navigator.language, navigator.languages],
  allow_eval_during_startup: () => atStartUp,
  set_event_target_this() {
    const target = new EventTarget();
    const seen = [];
    function listener() {
      seen.push(this === target ? "target" : this === globalThis ? "global" : typeof this);
    }
    target.addEventListener("a", listener);
    target.dispatchEvent(new Event("a"));
    target.removeEventListener("a", listener);
    target.dispatchEvent(new Event("a"));
    return seen;
  },
  cache_no_cache_enabled: () => new Request("http://a.test/", { cache: "no-cache" }).cache,
  expose_global_message_channel: () => [typeof MessageChannel, typeof MessagePort],
  strip_authorization_on_cross_origin_redirect: async (env) =>
    (await echo(env, "http://a.test/away", { headers: { authorization: "a" } })).headers.authorization,
  strip_bom_in_read_all_text: () =>
    each(
      async () => (await new Response("\ufeffa").text()).length,
      async () => (await new Response(Uint8Array.of(0xef, 0xbb, 0xbf, 97)).text()).length,
      () => new Response("\ufeff1").json(),
    ),
  async rpc_params_dup_stubs({ CALLEE }) {
    const stub = new RpcStub(new (class extends RpcTarget { ping() { return "alive"; } })());
    await CALLEE.take(stub);
    return stub.ping();
  },
  fetch_iterable_type_support: () => new Response([Uint8Array.of(97), Uint8Array.of(98)]).text(),
  fetch_iterable_type_support_override_adjustment: () =>
    new Response({ *[Symbol.iterator]() { yield Uint8Array.of(97); }, toString: () => "text" }).text(),
  delete_all_deletes_alarm: async ({ OBJECTS }) =>
    (await (await OBJECTS.get(OBJECTS.idFromName("a")).fetch("http://a.test/")).json()).hasAlarm,
  websocket_close_reason_byte_limit: () => sockets()[0].close(1000, "a".repeat(124)),
  async websocket_standard_binary_type() {
    const [near, far] = sockets();
    near.send(Uint8Array.of(1));
    return [far.binaryType, (await next(far, "message")).data.constructor.name];
  },
  async web_socket_auto_reply_to_close() {
    const [near, far] = sockets();
    near.close(1000);
    return new Promise((resolve) => far.addEventListener("close", () => resolve(far.readyState)));
  },
  enhanced_error_serialization: ({ CALLEE }) =>
    each(
      () => fields(structuredClone(detailed())),
      () => CALLEE.refuse().catch(fields),
      () => CALLEE.fetch("http://a.test/throw").catch(fields),
    ),
  spec_compliant_dispatch_exceptions() {
    const target = new EventTarget();
    let calls = 0;
    for (const _ of [1, 2]) target.addEventListener("a", () => { calls++; throw new RangeError("from a listener"); });
    return each(() => target.dispatchEvent(new Event("a")), () => calls);
  },
  fetch_redirect_error: (env) =>
    each(
      () => new Request("http://a.test/", { redirect: "error" }).redirect,
      () => echo(env, "http://a.test/away", { redirect: "error" }),
    ),
  disallow_importable_env: () => typeof importedEnv.CALLEE,
  no_resizable_array_buffer_in_blob: () => new Blob([new ArrayBuffer(1, { maxByteLength: 2 })]).size,
  nodejs_compat_v2: () => [typeof Buffer, typeof process],
  nodejs_compat_populate_process_env: () => process.env.GREETING,
  enable_nodejs_global_timers() {
    const timer = setTimeout(() => {}, 1);
    clearTimeout(timer);
    return [typeof timer, typeof timer.unref, typeof +timer];
  },
};

export default {
  async fetch(request, env) {
    const answers = {};
    for (const [flag, probe] of Object.entries(PROBES)) answers[flag] = await attempt(() => probe(env, request));
    return Response.json(answers);
  },
};
