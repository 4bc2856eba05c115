// The other modes of AES, key wrapping, HKDF, PBKDF2 and DigestStream.
const attempt = async (f) => {
  try {
    const value = await f();
    return value === undefined ? "undefined" : value;
  } catch (e) {
    return `throws ${e.name}`;
  }
};
const hex = (b) => new Uint8Array(b).toHex();
const utf8 = (s) => new TextEncoder().encode(s);
const decode = (b) => new TextDecoder().decode(b);
const { subtle } = crypto;

export default {
  async fetch(request, env, ctx) {
    const out = {};
    const raw = (length, algorithm, usages, extractable = true) =>
      subtle.importKey("raw", new Uint8Array(length).fill(7), algorithm, extractable, usages);
    const text = utf8("a message that is longer than two blocks");
    const both = (params, length) =>
      attempt(async () => {
        const key = await raw(length, params.name, ["encrypt", "decrypt"]);
        const sealed = await subtle.encrypt(params, key, text);
        return [hex(sealed), decode(await subtle.decrypt(params, key, sealed))];
      });
    const iv = new Uint8Array(16).fill(255);
    out.cbc = [
      await both({ name: "AES-CBC", iv }, 16),
      await both({ name: "aes-cbc", iv }, 24),
      await both({ name: "AES-CBC", iv: iv.slice(1) }, 16),
    ];
    out.ctr = await Promise.all([128, 64, 5, 1, 0].map((length) => both({ name: "AES-CTR", counter: iv, length }, 32)));
    out.gcm = await Promise.all([1, 12, 0].map((length) => both({ name: "AES-GCM", iv: iv.slice(0, length) }, 24)));
    out.badPadding = await attempt(async () =>
      subtle.decrypt({ name: "AES-CBC", iv }, await raw(16, "AES-CBC", ["decrypt"]), iv),
    );
    const [wrapper, inner] = [await raw(32, "AES-KW", ["wrapKey", "unwrapKey"]), await raw(16, "AES-GCM", ["encrypt"])];
    const wrapped = await subtle.wrapKey("raw", inner, wrapper, "AES-KW");
    const unwrap = (bytes) =>
      attempt(async () =>
        subtle.exportKey("jwk", await subtle.unwrapKey("raw", bytes, wrapper, "AES-KW", "AES-CTR", true, ["decrypt"])),
      );
    out.wrap = [hex(wrapped), await unwrap(wrapped), await unwrap(new Uint8Array(24))];
    const gcm = [await raw(16, "AES-GCM", ["wrapKey", "unwrapKey"]), { name: "AES-GCM", iv }];
    out.wrapJwk = (
      await subtle.unwrapKey("jwk", await subtle.wrapKey("jwk", inner, ...gcm), ...gcm, "AES-GCM", true, ["encrypt"])
    ).algorithm;
    const derive = (params, bits) =>
      attempt(async () => hex(await subtle.deriveBits(params, await raw(9, params.name, ["deriveBits"], false), bits)));
    const hkdf = { name: "HKDF", hash: "SHA-384", salt: utf8("salt"), info: utf8("info") };
    const pbkdf2 = { name: "PBKDF2", hash: "SHA-1", salt: utf8("salt"), iterations: 100 };
    out.hkdf = await Promise.all([512, 0, 7, null, 8 * 48 * 256].map((bits) => derive(hkdf, bits)));
    out.pbkdf2 = await Promise.all([100, 0].map((iterations) => derive({ ...pbkdf2, iterations }, 256)));
    const derived = await subtle.deriveKey(
      pbkdf2,
      await raw(9, "PBKDF2", ["deriveKey"], false),
      { name: "HMAC", hash: "SHA-512" },
      true,
      ["sign"],
    );
    out.derived = [derived.algorithm, hex(await subtle.sign("HMAC", derived, text))];
    out.hmacMd5 = await attempt(async () =>
      hex(await subtle.sign("HMAC", await raw(9, { name: "HMAC", hash: "MD5" }, ["sign"]), text)),
    );
    const generated = await subtle.generateKey({ name: "AES-GCM", length: 256 }, true, ["encrypt"]);
    out.generated = [
      generated instanceof CryptoKey,
      generated.algorithm,
      (await subtle.exportKey("raw", generated)).byteLength,
    ];
    out.refused = [
      await attempt(() => subtle.generateKey({ name: "AES-GCM", length: 100 }, true, ["encrypt"])),
      await attempt(() => raw(16, "AES-GCM", ["sign"])),
      await attempt(() => raw(16, "nope", ["sign"])),
      await attempt(() => raw(16, "HMAC", ["sign"])),
      await attempt(() => subtle.encrypt({ name: "AES-CBC", iv }, inner, text)),
      await attempt(() =>
        subtle.importKey("jwk", { kty: "oct", k: "BwcHBwcHBwcHBwcHBwcHBw", alg: "A256GCM" }, "AES-GCM", true, [
          "encrypt",
        ]),
      ),
      await attempt(() => new CryptoKey()),
    ];
    out.lenient = [
      await attempt(async () => (await raw(9, "PBKDF2", ["deriveBits"])).extractable),
      await attempt(async () => (await raw(16, "AES-GCM", [])).usages),
    ];
    const digest = new crypto.DigestStream("SHA-256");
    await ReadableStream.from([text, new Uint8Array(100_000)]).pipeTo(digest);
    out.digestStream = [hex(await digest.digest), String(digest.bytesWritten)];
    return Response.json(out);
  },
};
