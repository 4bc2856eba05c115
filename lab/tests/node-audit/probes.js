// Uses of every export that is meant to work, by module. Each must give in a Worker what it gives in Node.

const builtin = (name) => process.getBuiltinModule(name);

/** The result, or the kind of error. */
function attempt(call) {
  try {
    return call() ?? null;
  } catch (error) {
    return `throws ${error.code ?? error.name}`;
  }
}

const settled = (promise) => promise.catch((error) => `rejects ${error.name} ${error.code}`);
const calledBack = (start) => new Promise((resolve) => start((...args) => resolve(args)));
const pairs = (values, use) => values.flatMap((a) => values.map((b) => attempt(() => use(a, b))));

/** Calls each of the named exports with each list of arguments. */
const each = (names, inputs) => (module) =>
  Object.fromEntries(names.split(" ").map((name) => [name, inputs.map((args) => attempt(() => module[name](...args)))]));

/** The named exports are the globals of the same names. */
const globals = (names) => (module) => names.split(" ").filter((name) => module[name] !== globalThis[name]);

/** Tries `use` 400 times, with the same pseudo-random choices on each side. */
function sampled(use) {
  let state = 1;
  const below = (limit) => (state = (state * 48271) % 0x7fffffff) % limit;
  const pick = (items) => items[below(items.length)];
  const several = (items, most) => Array.from({ length: below(most + 1) }, () => pick(items));
  return Array.from({ length: 400 }, () => attempt(() => use({ below, pick, several })));
}

const ENCODINGS = ["utf8", "UTF-8", "utf16le", "ucs2", "latin1", "binary", "ascii", "base64", "base64url", "hex"];
const LETTERS = [..."aAbf019+/-_= \né€😀", "\ud800"];
const BYTES = [0, 0x41, 0x61, 0x3d, 0x80, 0x82, 0x9f, 0xa9, 0xac, 0xbb, 0xbf, 0xc3, 0xd8, 0xdc, 0xe2, 0xef, 0xf0, 0xff];

/** Node's C++ reads only the low byte of a base64 or hex digit, which no program relies on. */
const textIn = (encoding, several) =>
  several(/base64|hex/.test(encoding) ? LETTERS.filter((letter) => letter < "\u0100") : LETTERS, 9).join("");

function values() {
  const cycle = { name: "cycle" };
  cycle.self = cycle;
  const error = (message) => Object.assign(new RangeError(message), { stack: `RangeError: ${message}` });
  class Point {
    x = 1;
  }
  return [
    [undefined, null, true, 0, -0, NaN, 1, "1", "it's\n", 1n, Symbol.for("a")],
    [{}, { x: 1 }, new Point(), { __proto__: null, x: 1 }, { x: undefined }, { a: { b: { c: { d: 1 } } } }, cycle],
    [[], [1], ["1"], Array.from({ length: 120 }, (_, at) => at), Object.assign([], { 2: 1, extra: 1 })],
    [new Map([[{}, 1]]), new Map([[{}, 2]]), new Set([1]), new Set([2]), new Set([1]).values(), new Map([[1, 2]]).entries()],
    [new Date(1), new Date(2), /a/g, /a/i, error("a"), error("b"), new WeakMap(), new WeakSet(), Promise.resolve(1)],
    [Object(1), Object("a"), Object(true), Object(1n), Object(Symbol.for("a")), new Proxy({ x: 1 }, {})],
    [Point, async function later() {}, function* many() {}, (function* () {})(), (function () { return arguments; })(1)],
    [new ArrayBuffer(2), new DataView(new ArrayBuffer(1)), Buffer.from("a"), Buffer.from("b"), Uint8Array.of(97)],
    [Int8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array].map((Type) => new Type(1)),
    [Float16Array, Float32Array, Float64Array, BigInt64Array, BigUint64Array].map((Type) => new Type(1)),
  ].flat();
}

const onValues = (names) => (module) => each(names, values().map((value) => [value]))(module);

/** A digit for each pair of values, and of their copies. */
function compared(holds) {
  const copies = values();
  return values().map((a) => copies.map((b) => Number(holds(a, b))).join(""));
}

const assert = {
  comparisons: (module) =>
    "equal notEqual strictEqual notStrictEqual deepEqual notDeepEqual deepStrictEqual notDeepStrictEqual partialDeepStrictEqual"
      .split(" ")
      .map((name) => compared((a, b) => attempt(() => module[name](a, b, "differs")) === null)),
  truth: each("ok fail ifError strict", [[1], [0], [null], [false, "why"]]),
  patterns: each("match doesNotMatch", [["a", /a/], ["a", /b/], [1, /1/]]),
  throwing: each("throws doesNotThrow", [[() => {}], [() => null.a], [() => null.a, TypeError], [() => null.a, { name: "Other" }]]),
  rejecting: ({ rejects, doesNotReject }) =>
    Promise.all([rejects, doesNotReject].flatMap((check) => [async () => {}, async () => null.a].map((call) => settled(check(call))))),
  message({ Assert, AssertionError }) {
    try {
      new Assert().deepStrictEqual({ a: [1, 2] }, { a: [1, 3] });
    } catch (error) {
      return [error instanceof AssertionError, error.message, error.operator];
    }
  },
};

const PATHS = ["", ".", "..", "/", "a/b.c.d", "/a/../b//c/", ".hidden", "a\\b", "C:\\a\\b.txt", "//host/share", 1];

const path = {
  one: each("basename dirname extname isAbsolute normalize parse", PATHS.map((one) => [one])),
  two: each("join basename", PATHS.flatMap((a) => PATHS.map((b) => [a, b]))),
  absolute: each("resolve relative toNamespacedPath _makeLong", [["/a/b", "/a/c/d"], ["/a", "/"]]),
  format: each("format", [[{ dir: "/a", name: "b", ext: "c" }], [{ root: "/", base: "b" }]]),
  flavours: ({ posix, win32 }) => [posix.join("a", "b"), win32.join("a", "b")],
};

const URLS = ["http://u:p%40@Host.test:81/a b?x=1&x=2#h", "https://bücher.test/", "//a/b", "../c?d", "mailto:a@b.test", "http://[::1]/"];
const ABSOLUTE = URLS.filter((url) => URL.canParse(url));

const util = {
  equality: ({ isDeepStrictEqual }) => compared(isDeepStrictEqual),
  urls: ({ isDeepStrictEqual }) => pairs(["http://a.test/", "http://b.test/"], (a, b) => isDeepStrictEqual(new URL(a), new URL(b))),
  shown: onValues("inspect format"),
  options: ({ inspect, formatWithOptions }) => [
    inspect({ b: [[[[1]]]], a: "text" }, { depth: null, sorted: true, colors: true, compact: false }),
    inspect(new Proxy({}, {}), { showProxy: true }),
    inspect({ [inspect.custom]: () => "custom" }),
    formatWithOptions({ depth: 0 }, "%O", { a: {} }),
  ],
  formats: ({ format }) => [..."sdifjoOc%x"].map((letter) => [1.5, "2a", 1n, { a: 1 }].map((value) => attempt(() => format(`<%${letter}>`, value, 1)))),
  text: each("stripVTControlCharacters toUSVString", [["\x1b[31ma\x1b[0m\ud800".toWellFormed()]]),
  style: each("styleText", [["red", "a", { validateStream: false }], ["red", "a"], ["nothing", "a"]]),
  diff: each("diff", [["abc", "abd"]]),
  objects: each("_extend isArray", [[{ a: 1 }, { b: 2 }], [[], {}]]),
  async callbacks({ promisify, callbackify }) {
    const custom = Object.assign(() => {}, { [Symbol.for("nodejs.util.promisify.custom")]: async () => "custom" });
    return [
      await promisify((a, done) => done(null, a))(1),
      await settled(promisify((done) => done(new TypeError("no")))()),
      await promisify(custom)(),
      await promisify(builtin("timers").setTimeout)(1, "late"),
      await calledBack(callbackify(async () => 1)),
    ];
  },
  inherits({ inherits }) {
    function Child() {}
    Child.prototype.own = 1;
    inherits(Child, Error);
    return [new Child() instanceof Error, new Child().own];
  },
  async deprecate({ deprecate }) {
    const warned = calledBack((done) => process.on("warning", (warning) => warning.code === "OLD" && done(warning.name, warning.message)));
    return [deprecate((a) => a, "old", "OLD")(1), await warned];
  },
  debug: ({ debug, debuglog }) => [debug("a").enabled, debuglog("a").enabled, attempt(() => debuglog("a")("quiet"))],
  mime({ MIMEType, MIMEParams }) {
    const type = new MIMEType('Text/HTML; charset="utf-8"; a=b');
    return [type.essence, [...type.params], `${type}`, type.params instanceof MIMEParams, attempt(() => new MIMEType("a"))];
  },
  parseArgs: each("parseArgs", [[{ args: ["-f", "a"], options: { f: { type: "string" } } }], [{ args: ["--no"] }]]),
  codecs: globals("TextDecoder TextEncoder"),
  /** Node has removed these, so each is held to what replaced it. */
  removed(module) {
    const { types } = builtin("util");
    const tests = {
      ...Object.fromEntries(
        ["Boolean", "Function", "Number", "String", "Symbol", "Undefined"].map((type) => [`is${type}`, (value) => typeof value === type.toLowerCase()]),
      ),
      isBuffer: Buffer.isBuffer,
      isDate: types.isDate,
      isError: types.isNativeError,
      isNull: (value) => value === null,
      isNullOrUndefined: (value) => (value ?? null) === null,
      isObject: (value) => Object(value) === value && typeof value !== "function",
      isPrimitive: (value) => Object(value) !== value,
      isRegExp: types.isRegExp,
    };
    return Object.entries(tests).map(([name, test]) => values().map(module[name] ?? test).map(Number).join(""));
  },
  types: ({ types }) => types === builtin("util/types"),
};

/** Takes a folder of its own through each verb. `call` runs one, in any of Node's three styles. */
async function useFiles(call, hasDescriptors) {
  const folder = await call("mkdtemp", "/tmp/probe");
  const [a, b, c] = ["a", "b", "c"].map((name) => `${folder}/${name}`);
  const { uid, gid } = await call("stat", folder);
  const owner = [uid, gid];
  const changes = [
    ["writeFile", a, "abc"], ["appendFile", a, "é"], ["copyFile", a, b], ["truncate", b, 2], ["rename", b, c], ["link", c, b], ["unlink", b],
    ["symlink", a, b], ["chmod", a, 0o600], ["chown", a, ...owner], ["lchown", b, ...owner], ["lutimes", b, 1, 1], ["utimes", a, 2, 2],
    ["cp", a, `${folder}/d`], ["mkdir", `${folder}/e`], ["rmdir", `${folder}/e`], ["access", a],
  ];
  for (const change of changes) await call(...change);
  const { mode, mtimeMs, size } = await call("stat", a);
  const seen = [mode, mtimeMs, size, (await call("lstat", b)).isSymbolicLink(), await call("readlink", b) === a, await call("realpath", b) === a];
  seen.push(await call("readdir", folder), await call("readFile", c, "utf8"), await Promise.try(call, "readFile", `${a}x`).catch((error) => error.code));
  await (await call("opendir", folder)).close();
  const file = await call("open", c, "r+");
  if (hasDescriptors) {
    const into = [Buffer.alloc(1), Buffer.alloc(2)];
    const uses = [["write", "x", 0], ["writev", [Buffer.from("yz")], 1], ["read", into[0], 0, 1, 0], ["readv", [into[1]], 1], ["ftruncate", 1]];
    for (const [verb, ...args] of [...uses, ["fchmod", 0o600], ["fchown", ...owner], ["futimes", 3, 3], ["fsync"], ["fdatasync"]]) await call(verb, file, ...args);
    seen.push(into, (await call("fstat", file)).size);
  }
  await (hasDescriptors ? call("close", file) : file.close());
  await call("rm", folder, { recursive: true });
  return seen;
}

const http = {
  server: ({ createServer, Server }) => [createServer() instanceof Server, createServer().listening, createServer().address()],
  client: ({ Agent, get, globalAgent, request }) => [globalAgent instanceof Agent, [get, request].map((call) => attempt(() => call("ftp://a.test/")))],
};

export const PROBES = {
  assert,
  "assert/strict": assert,

  async_hooks: {
    // projects/als-events has the rest.
    async stores({ AsyncLocalStorage, AsyncResource }) {
      const storage = new AsyncLocalStorage();
      const bound = storage.run(1, () => AsyncResource.bind(async () => (await Promise.resolve(), storage.getStore())));
      return [await bound(), storage.getStore()];
    },
  },

  buffer: {
    encoding: ({ Buffer }) =>
      sampled(({ pick, several }) => {
        const encoding = pick(ENCODINGS);
        const text = textIn(encoding, several);
        return [encoding, escape(text), Buffer.from(text, encoding).toHex(), Buffer.byteLength(text, encoding)];
      }),
    decoding: ({ Buffer }) =>
      sampled(({ below, pick, several }) => escape(Buffer.from(several(BYTES, 9)).toString(pick(ENCODINGS), below(3) - 1, below(12)))),
    writing: ({ Buffer }) =>
      sampled(({ below, pick, several }) => {
        const [buffer, encoding] = [Buffer.alloc(8), pick(ENCODINGS)];
        return [buffer.write(textIn(encoding, several), below(10), below(9), encoding), buffer.toHex()];
      }),
    filling: ({ Buffer }) =>
      sampled(({ below, pick, several }) => {
        const encoding = pick(ENCODINGS);
        const value = pick([textIn(encoding, several), Buffer.from(several(BYTES, 3)), 257, true, null]);
        return Buffer.alloc(8, 1).fill(value, below(4), below(10), encoding).toHex();
      }),
    searching: ({ Buffer }) =>
      sampled(({ below, pick, several }) => {
        const text = () => several([..."abé"], 2).join("");
        const [encoding, from] = [pick(["utf8", "latin1"]), pick([undefined, below(20) - 10])];
        const buffer = Buffer.from(text() + text() + text(), encoding);
        const sought = pick([text(), Buffer.from(text()), 97, 353]);
        return ["indexOf", "lastIndexOf", "includes"].map((name) => [buffer[name](sought, from, encoding), buffer[name](sought, from, 3, encoding)]);
      }),
    wide: ({ Buffer }) => ["indexOf", "lastIndexOf"].map((name) => Buffer.from("\u6100\0aba", "utf16le")[name]("a", "utf16le")),
    copying: ({ Buffer }) =>
      sampled(({ below, several }) => {
        const [a, b] = [Buffer.from(several([1, 2], 5)), Buffer.from(several([1, 2], 5))];
        const order = [Buffer.compare(a, b), a.equals(b), attempt(() => a.compare(b, below(3), below(5), below(3), below(5)))];
        return [order, a.copy(b, below(3), below(3), below(6)), a.copy(a, 1), Buffer.concat([a, b], below(9)).toHex()];
      }),
    numbers({ Buffer }) {
      const reads = Object.keys(Buffer.prototype).filter((name) => name.startsWith("read"));
      const copy = (name) => {
        const [value, target] = [Buffer.from("f1e2d3c4b5a69788", "hex")[name](0, 3), Buffer.alloc(8)];
        return [`${value}`, target[name.replace("read", "write")](value, 0, 3), target.toHex()];
      };
      return reads.map(copy);
    },
    swapping: ({ Buffer }) =>
      ["swap16", "swap32", "swap64"].map((name) => [8, 256].map((length) => Buffer.from(Array.from({ length }, (_, at) => at))[name]().toHex())),
    large: ({ Buffer }) => ENCODINGS.map((encoding) => Buffer.from(Buffer.alloc(300_000, "ab").toString(encoding), encoding).length),
    validity: ({ isAscii, isUtf8 }) => sampled(({ several }) => [isAscii, isUtf8].map((test) => test(Uint8Array.from(several(BYTES, 3))))),
    base64: each("atob btoa", [["YQ=="], ["é"], ["€"], ["a"]]),
    slow: ({ Buffer, SlowBuffer = Buffer.alloc }) => SlowBuffer(2),
    blobs: globals("Blob File"),
  },

  console: {
    methods: (module) => Object.keys(console).filter((name) => name !== "Console" && module[name] !== console[name]),
  },

  crypto: {
    hashes: ({ createHash, createHmac, getHashes, hash, Hash, Hmac }) =>
      ["md5", "sha1", "sha256", "sha384", "sha512"].map((name) => [
        getHashes().includes(name),
        createHash(name).update("61", "hex").copy().update(Uint16Array.of(1)).digest("base64url"),
        createHmac(name.toUpperCase(), "").update("é").digest(),
        [hash(name, "a"), hash(name, "a", "buffer"), hash(name, "a", { outputEncoding: "base64" })],
        [createHash(name) instanceof Hash, createHmac(name, "a") instanceof Hmac, createHmac(name, "a") instanceof Hash],
      ]),
    pbkdf2Sync: each("pbkdf2Sync", [2, 0, -1, 1.5, "2"].map((iterations) => ["a", "b", iterations, 5, "sha1"])),
    pbkdf2: ({ pbkdf2 }) => calledBack((done) => pbkdf2("a", "b", 2, 5, "sha256", done)),
    timingSafeEqual: ({ timingSafeEqual }) => pairs([Buffer.from("a"), Buffer.from("b"), Buffer.from("ab"), "a"], timingSafeEqual),
    async random({ getRandomValues, randomBytes, randomFill, randomFillSync, randomInt, randomUUID }) {
      const filled = (words) => [...words].map((word) => word !== 0n);
      return [
        new Set(randomBytes(80_000).subarray(70_000)).size,
        (await calledBack((done) => randomBytes(3, done)))[1].length,
        filled(getRandomValues(new BigUint64Array(1))),
        filled(randomFillSync(new BigUint64Array(4), 1, 2)),
        filled((await calledBack((done) => randomFill(new BigUint64Array(2), 1, done)))[1]),
        [...new Set(Array.from({ length: 300 }, () => randomInt(-1, 2)))].sort(),
        [randomInt(1), attempt(() => randomInt(0)), attempt(() => randomBytes(-1)), attempt(() => randomBytes("1"))],
        /^[\da-f]{8}-[\da-f]{4}-4/.test(randomUUID()),
      ];
    },
    web: ({ subtle, webcrypto }) => [subtle === crypto.subtle, webcrypto === crypto],
    otherHashes: ({ createHmac, hash }) =>
      ["ripemd160", "sha224", "sha3-256", "sha512-256"].map((name) => [hash(name, "a"), createHmac(name, "k").update("a").digest("hex")]),
    lists: ({ getCipherInfo, getCiphers, getCurves, getFips }) => [
      [getCiphers().includes("aes-128-gcm"), getCurves().includes("prime256v1"), getFips()],
      ["aes-192-cbc", "aes-256-gcm", "nothing"].map((name) => ["mode", "keyLength", "ivLength"].map((key) => getCipherInfo(name)?.[key] ?? null)),
    ],
    async deriving({ hkdf, hkdfSync, scrypt, scryptSync }) {
      const [, derived] = await calledBack((done) => hkdf("sha224", "a", "b", "c", 5, done));
      const keys = [derived, hkdfSync("sha256", "a", "b", "c", 5)].map((key) => Buffer.from(key).toHex());
      return [keys, await calledBack((done) => scrypt("a", "b", 5, { N: 16 }, done)), [16, 17, 2 ** 20].map((N) => attempt(() => scryptSync("a", "b", 5, { N, r: 2 })))];
    },
    ciphers: ({ Cipheriv, createCipheriv, createDecipheriv, Decipheriv, getCipherInfo }) =>
      sampled(({ below, pick, several }) => {
        const name = pick(["aes-128-cbc", "aes-192-ctr", "aes-256-ecb", "aes-256-gcm", "chacha20-poly1305"]);
        const { keyLength, ivLength = 0 } = getCipherInfo(name);
        const [cipher, decipher] = [createCipheriv, createDecipheriv].map((create) => create(name, Buffer.alloc(keyLength, 1), Buffer.alloc(ivLength, 2)));
        const isSealed = /gcm|poly/.test(name);
        if (isSealed) for (const each of [cipher, decipher]) each.setAAD(Buffer.from("seen"));
        const pieces = [...[1, 2].map(() => cipher.update(Buffer.from([0, ...several(BYTES, 40)]))), cipher.final()];
        if (isSealed) decipher.setAuthTag(below(4) ? cipher.getAuthTag() : Buffer.alloc(16));
        const plain = pieces.map((piece) => decipher.update(piece, null, "hex")).join("");
        // After a wrong tag, Node's code is whatever OpenSSL last noted.
        const rest = attempt(() => decipher.final("hex")).split(" ")[0];
        return [pieces.map((piece) => piece.toHex()), plain + rest, cipher instanceof Cipheriv, decipher instanceof Decipheriv];
      }),
    async secrets({ createSecretKey, generateKey, generateKeySync, KeyObject }) {
      const [key, [, made]] = [createSecretKey("6162", "hex"), await calledBack((done) => generateKey("aes", { length: 192 }, done))];
      return [key instanceof KeyObject, key.export(), key.export({ format: "jwk" }), made.symmetricKeySize, key.equals(generateKeySync("hmac", { length: 16 }))];
    },
    async pairs({ createPrivateKey, createPublicKey, createSign, createVerify, generateKeyPair, generateKeyPairSync, sign, Sign, verify, Verify }) {
      const pairs = [["rsa", { modulusLength: 1024 }], ["ec", { namedCurve: "P-384" }], ["ed25519"]].map((args) => generateKeyPairSync(...args));
      const results = pairs.map(({ privateKey, publicKey }) => {
        const forms = ["pem", "der", "jwk"].flatMap((format) => ["pkcs8", "pkcs1", "sec1"].map((type) => ({ format, type })));
        const hash = privateKey.asymmetricKeyType === "ed25519" ? null : "sha384";
        return [
          privateKey.asymmetricKeyType,
          forms.map((form) => attempt(() => createPrivateKey({ key: privateKey.export(form), ...form }).equals(privateKey)) === true),
          createPublicKey(privateKey.export({ format: "pem", type: "pkcs8" })).equals(publicKey),
          ["a", "b"].map((text) => verify(hash, Buffer.from(text), publicKey, sign(hash, Buffer.from("a"), privateKey))),
        ];
      });
      const [signer, verifier] = [createSign("RSA-SHA256").update("a"), createVerify("sha256").update("a")];
      const pss = (key) => ({ key, padding: 6 });
      const [, publicKey] = await calledBack((done) => generateKeyPair("x25519", {}, done));
      return [results, verifier.verify(pss(pairs[0].publicKey), signer.sign(pss(pairs[0].privateKey))), signer instanceof Sign, verifier instanceof Verify, publicKey.type];
    },
    /** The key is that of RFC 8032's first test, and the signature is fixed by it. */
    fixed({ createPrivateKey, createPublicKey, sign }) {
      const der = "302e020100300506032b6570042204209d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60";
      const key = createPrivateKey({ key: Buffer.from(der, "hex"), format: "der", type: "pkcs8" });
      return [sign(null, Buffer.alloc(0), key).toHex(), createPublicKey(key).export({ format: "pem", type: "spki" }), key.export({ format: "jwk" })];
    },
    sharing({ createECDH, diffieHellman, ECDH, generateKeyPairSync, privateDecrypt, publicEncrypt }) {
      const [a, b] = [1, 2].map((byte) => createECDH("prime256v1").setPrivateKey(Buffer.alloc(32, byte)));
      const [c, d] = [1, 2].map(() => generateKeyPairSync("x25519"));
      const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 1024 });
      return [
        [a instanceof ECDH, a.getPublicKey("hex", "compressed"), a.computeSecret(b.getPublicKey(), null, "hex")],
        diffieHellman({ ...c, publicKey: d.publicKey }).equals(diffieHellman({ ...d, publicKey: c.publicKey })),
        privateDecrypt(privateKey, publicEncrypt(publicKey, Buffer.from("a"))),
      ];
    },
  },

  diagnostics_channel: {
    publishing({ channel, Channel, hasSubscribers, subscribe, unsubscribe }) {
      const heard = [];
      const hear = (...args) => heard.push(args);
      subscribe("probe", hear);
      channel("probe").publish(1);
      return [heard, channel("probe") instanceof Channel, hasSubscribers("probe"), unsubscribe("probe", hear), hasSubscribers("probe")];
    },
    async tracing({ boundedChannel, BoundedChannel, tracingChannel }) {
      const heard = [];
      const handlers = Object.fromEntries(["start", "end", "asyncStart", "asyncEnd", "error"].map((name) => [name, () => heard.push(name)]));
      const [traced, bounded] = [tracingChannel("traced"), boundedChannel("bounded")];
      traced.subscribe(handlers);
      bounded.subscribe(handlers);
      return [await settled(traced.tracePromise(async () => null.a)), bounded.run({}, () => 1), bounded instanceof BoundedChannel, heard];
    },
  },

  events: {
    emitting({ EventEmitter, getEventListeners, getMaxListeners, init, listenerCount, setMaxListeners }) {
      const [emitter, heard] = [Object.create(EventEmitter.prototype), []];
      init.call(emitter);
      emitter.on("a", (value) => heard.push(value)).prependOnceListener("a", () => heard.push("first"));
      setMaxListeners(3, emitter);
      const counts = [getEventListeners(emitter, "a").length, listenerCount(emitter, "a"), getMaxListeners(emitter)];
      return [counts, emitter.emit("a", 1), emitter.emit("a", 2), emitter.emit("b"), heard, attempt(() => emitter.emit("error", 1))];
    },
    async waiting({ addAbortListener, EventEmitter, on, once }) {
      const [emitter, controller] = [new EventEmitter(), new AbortController()];
      const { signal } = controller;
      const waits = [once(emitter, "a"), on(emitter, "a").next(), settled(once(emitter, "b", { signal }))];
      waits.push(calledBack((done) => addAbortListener(signal, () => done("aborted"))));
      emitter.emit("a", 1);
      controller.abort();
      return Promise.all(waits);
    },
    resource({ EventEmitterAsyncResource }) {
      const storage = new (builtin("async_hooks").AsyncLocalStorage)();
      const emitter = storage.run(1, () => new EventEmitterAsyncResource({ name: "probe" }));
      return calledBack((done) => emitter.on("a", () => done(storage.getStore())).emit("a"));
    },
  },

  // projects/node-files has what a Worker's files are.
  fs: {
    absent: each("existsSync", [["/no/such/file"]]),
    waiting: (fs) => useFiles((verb, ...args) => fs[`${verb}Sync`](...args), true),
    callingBack: (fs) => useFiles((verb, ...args) => builtin("util").promisify(fs[verb])(...args), true),
    async streams({ createReadStream, createWriteStream, exists, mkdtempSync, rmSync }) {
      const folder = mkdtempSync("/tmp/probe");
      await builtin("stream/promises").pipeline(["a", "é"], createWriteStream(`${folder}/a`));
      const text = await builtin("stream/consumers").text(createReadStream(`${folder}/a`));
      rmSync(folder, { recursive: true });
      return [text, await calledBack((done) => exists(folder, done))];
    },
  },

  "fs/promises": { all: (fs) => useFiles((verb, ...args) => fs[verb](...args)) },

  // projects/node-http-server has a server's answers, and lab/tests/apps/node a client's.
  http: {
    ...http,
    classes: ({ ClientRequest, IncomingMessage, OutgoingMessage, ServerResponse }) => [
      [ClientRequest, ServerResponse].map((Class) => Class.prototype instanceof OutgoingMessage),
      IncomingMessage.prototype instanceof builtin("stream").Readable,
    ],
    headers: each("validateHeaderName validateHeaderValue", [["a", "b"], ["a b", "c\n"]]),
  },

  https: http,

  module: {
    names: ({ builtinModules, isBuiltin }) => ["fs", "node:fs", "sqlite", "node:sqlite", "pg"].map((name) => [isBuiltin(name), builtinModules.includes(name)]),
    require: ({ createRequire }) => attempt(() => createRequire("/a.js")("no-such-package")).startsWith("throws"),
  },

  net: {
    addresses: each("isIP isIPv4 isIPv6", ["1.2.3.4", "1.2.3.04", "256.1.1.1", "::", "fe80::1%eth0", "1::2::3", "::1.2.3.4", "", 1].map((text) => [text])),
    // lab/tests/apps/node connects.
    sockets: ({ connect, createConnection, Socket, Stream }) => [connect === createConnection, Socket === Stream, new Socket().pending, attempt(() => connect({}))],
  },

  os: {
    // projects/node-machine has the values.
    types: (module) => "arch availableParallelism endianness homedir hostname machine platform tmpdir type".split(" ").map((name) => typeof module[name]()),
  },

  path,
  "path/posix": path,
  "path/win32": { ...path, absolute: each("resolve relative toNamespacedPath _makeLong", [["C:\\a\\b", "C:\\a\\c"]]) },

  perf_hooks: { globals: globals("performance Performance PerformanceEntry") },

  process: {
    // projects/node-machine has the values.
    types: ({ argv, cwd, execArgv, features, getgid, getuid, release, versions }) => [argv[0], cwd(), getgid(), getuid(), execArgv.length, features.inspector, release.name, versions.node].map((value) => typeof value),
    env: ({ env }) => (Object.assign(env, { PROBE: 1 }), [env.PROBE, delete env.PROBE, "PROBE" in env]),
    time: ({ hrtime }) => [hrtime(hrtime())[0] < 60, typeof hrtime.bigint()],
    nextTick: async ({ nextTick }) => [await calledBack((done) => nextTick(done, 1, 2)), attempt(() => nextTick(1))],
    getBuiltinModule: ({ getBuiltinModule }) => ["path", "node:path", "sqlite", "nothing", "__proto__"].map((name) => typeof getBuiltinModule(name)),
    output: ({ stderr, stdout }) => Promise.all([stdout, stderr].map((stream) => calledBack((done) => stream.write("", () => done(stream.fd))))),
    warning: ({ emitWarning }) =>
      calledBack((done) => {
        process.on("warning", ({ name, message, code }) => code === "PROBE" && done(name, message));
        emitWarning("careful", { type: "ProbeWarning", code: "PROBE" });
      }),
    listeners(module) {
      const heard = [];
      const adders = ["on", "addListener", "once", "prependListener", "prependOnceListener"];
      for (const name of adders) module[name].call(process, "probe", () => heard.push(name));
      const call = (name, ...args) => module[name].call(process, "probe", ...args);
      call("emit");
      call("off", call("listeners")[0]);
      call("removeListener", call("listeners")[0]);
      return [call("emit"), heard, call("listenerCount"), call("removeAllListeners") === process, call("emit")];
    },
    rejection: () =>
      calledBack((done) => {
        process.once("unhandledRejection", done);
        Promise.reject("unhandled");
      }).then(([reason]) => reason),
    handled: () =>
      calledBack((done) => {
        process.once("unhandledRejection", (_, promise) => setTimeout(() => promise.catch(() => {})));
        process.once("rejectionHandled", (promise) => promise.catch(done));
        Promise.reject("late");
      }),
    exception: () =>
      calledBack((done) => {
        process.once("uncaughtException", (error, origin) => done(error.name, origin));
        process.nextTick(() => null.a);
      }),
  },

  punycode: {
    text: each("encode decode toASCII toUnicode", [["bücher.test"], ["bcher-kva"], ["xn--bcher-kva.test"]]),
    codes: ({ ucs2 }) => ucs2.encode(ucs2.decode("a😀")),
  },

  querystring: {
    reading: each("parse decode unescape unescapeBuffer escape", [["a=1&a=%C3%A9+b&c&%zz=%"], ["a:1;b:2", ";", ":"]]),
    writing: each("stringify encode", [[{ a: [1, "é b"], c: null, d: 1n }]]),
  },

  stream: {
    async piping({ compose, Duplex, finished, PassThrough, pipeline, Readable, Stream, Transform, Writable }) {
      const written = [];
      const upper = new Transform({ transform: (chunk, _, done) => done(null, `${chunk}`.toUpperCase()) });
      const sink = new Writable({ write: (chunk, _, done) => (written.push(`${chunk}`), done()) });
      const ends = [calledBack((done) => finished(sink, done)), calledBack((done) => pipeline(Readable.from(["a", "é"]), compose(upper, new PassThrough()), sink, done))];
      return [(await Promise.all(ends)).map(([error]) => error ?? null), written, upper instanceof Duplex, upper instanceof Stream];
    },
    promises: ({ promises }) => promises.pipeline === builtin("stream/promises").pipeline,
    operators: ({ Readable }) => Readable.from([1, 2, 3]).map((n) => n * 2).filter((n) => n > 2).toArray(),
    async pair({ duplexPair }) {
      const [near, far] = duplexPair();
      near.write(Uint8Array.of(0xc3));
      near.end(Uint8Array.of(0xa9));
      return far.setEncoding("utf8").toArray();
    },
    async states(module) {
      const stream = new module.PassThrough();
      const state = () => "isDestroyed isDisturbed isErrored isReadable isWritable".split(" ").map((name) => module[name](stream));
      const before = state();
      module.destroy(stream.on("error", () => {}));
      return [before, state(), await settled(module.addAbortSignal(AbortSignal.abort(), new module.PassThrough()).toArray())];
    },
    marks: ({ getDefaultHighWaterMark: get, setDefaultHighWaterMark: set }) => [get(false), set(true, 17), get(true), set(true, 16)],
    async web({ Duplex, PassThrough, Readable, Writable }) {
      const written = [];
      await Readable.toWeb(Readable.fromWeb(new Blob(["é"]).stream())).pipeTo(Writable.toWeb(Writable.fromWeb(new WritableStream({ write: (chunk) => void written.push(...chunk) }))));
      return [written, await Duplex.fromWeb(Duplex.toWeb(new PassThrough())).end("a").toArray()];
    },
    bytes: each("_isArrayBufferView _isUint8Array _uint8ArrayToBuffer", [[Uint8Array.of(1)]]),
  },

  "stream/consumers": {
    async all(module) {
      const read = (name) => module[name](builtin("stream").Readable.from([Buffer.from('["é'), Buffer.from('"]')]));
      const sizes = [(await read("arrayBuffer")).byteLength, (await read("blob")).size, (await read("bytes")).length];
      return [sizes, await read("buffer"), await read("json"), await read("text"), await module.text(new Blob(["web"]).stream())];
    },
  },

  "stream/promises": {
    async ends({ finished, pipeline }) {
      const source = builtin("stream").Readable.from([1, 2]);
      return [await pipeline(source, (numbers) => Array.fromAsync(numbers)), await finished(source)];
    },
  },

  "stream/web": { globals: (module) => globals(Object.keys(module).filter((name) => name in globalThis).join(" "))(module) },

  string_decoder: {
    chunks: ({ StringDecoder }) =>
      sampled(({ below, pick, several }) => {
        const decoder = new StringDecoder(pick(ENCODINGS));
        const isWide = decoder.encoding === "utf16le";
        const bytes = Buffer.from(several([..."aé€😀"], 4).join(""), isWide ? "utf16le" : "utf8");
        // After an odd number of bytes, Node itself parts the two halves of a character.
        const cut = below(bytes.length + 1) & (isWide ? ~1 : ~0);
        return [decoder.write(new Uint8Array(bytes.subarray(0, cut))), decoder.end(bytes.subarray(cut))].map(escape);
      }),
    damaged: ({ StringDecoder }) =>
      sampled(({ pick, several }) => {
        const decoder = new StringDecoder(pick(ENCODINGS));
        return escape([1, 2, 3].map(() => decoder.write(Buffer.from(several(BYTES, 3)))).join("") + decoder.end());
      }),
    mistakes: ({ StringDecoder }) => [attempt(() => new StringDecoder("nothing")), attempt(() => new StringDecoder().write(1))],
  },

  sys: { same: (module) => Object.keys(module).filter((name) => module[name] !== builtin("util")[name]) },

  timers: {
    async firing({ clearImmediate, clearInterval, clearTimeout, setImmediate, setInterval, setTimeout }) {
      const heard = [];
      const hear = (name) => heard.push(name);
      clearTimeout(setTimeout(hear, 1, "cleared"));
      clearTimeout(Number(setTimeout(hear, 1, "cleared by number")));
      clearImmediate(setImmediate(hear, "cleared"));
      setTimeout(hear, 1, "closed").close().refresh();
      await calledBack((done) => setImmediate(() => done(hear("immediate"))));
      await calledBack((done) => {
        const interval = setInterval(() => hear("tick") === 3 && done(clearInterval(interval)), 1);
      });
      await calledBack((done) => {
        const timeout = setTimeout(() => (hear("again") < 5 ? timeout.refresh() : done()), 1);
        heard.refs = [timeout.unref().hasRef(), timeout.ref().hasRef()];
      });
      return [heard, heard.refs, attempt(() => setTimeout("code"))];
    },
  },

  "timers/promises": {
    async waiting({ scheduler, setImmediate, setTimeout }) {
      const controller = new AbortController();
      const { signal } = controller;
      const never = [setTimeout(1e6, 0, { signal }), scheduler.wait(1e6, { signal })].map(settled);
      const first = await Promise.race([...never, setTimeout(1, "soon")]);
      controller.abort();
      return [first, await Promise.all(never), await setImmediate(1), await settled(setImmediate(1, { signal })), await scheduler.yield()];
    },
    async interval({ setInterval }) {
      const controller = new AbortController();
      const ticks = setInterval(1, "tick", { signal: controller.signal });
      const first = [await ticks.next(), await ticks.next()];
      controller.abort();
      return [first, await settled(Array.fromAsync(ticks))];
    },
  },

  tls: { sockets: ({ connect, TLSSocket }) => [TLSSocket.prototype instanceof builtin("net").Socket, attempt(() => connect({}))] },

  tty: { none: each("isatty", [[99]]) },

  url: {
    old: each("parse resolve resolveObject", URLS.map((url) => [url, "../x?y"])),
    format: ({ format, parse, Url }) => [
      URLS.map((url) => [format(parse(url, true)), parse(url) instanceof Url]),
      ABSOLUTE.map((url) => format(new URL(url), { auth: false, fragment: false, search: false, unicode: true })),
    ],
    domains: each("domainToASCII domainToUnicode", [["Bücher.test"], ["xn--bcher-kva.test"], ["a b"], ["a"], [""]]),
    toFile: each("pathToFileURL", ["/a b/é?#%.txt", "/a/../b/", "/", "/a\\b\n[~]|^{}`'"].map((file) => [file])),
    fromFile: each("fileURLToPath", ["file:///a%20b", "file://host/a", "file:///a%2Fb", "http://a.test/", 1].map((url) => [url])),
    options: ({ urlToHttpOptions }) => ABSOLUTE.map((url) => urlToHttpOptions(new URL(url))),
    classes: globals("URL URLPattern URLSearchParams"),
  },

  util,

  "util/types": {
    async all(module) {
      const key = await crypto.subtle.generateKey({ name: "AES-GCM", length: 128 }, false, ["encrypt"]);
      const all = [...values(), key, new EventTarget(), Object.create(Map.prototype), Object.setPrototypeOf(new Date(), null)];
      return Object.fromEntries(Object.keys(module).map((name) => [name, all.map((value) => Number(module[name](value))).join("")]));
    },
  },

  zlib: {
    // Node's zlib is a fork that finds other matches, so what is packed is compared only once it is unpacked.
    async formats(zlib) {
      const text = Buffer.alloc(100_000, "edge é ");
      const ways = ["deflate inflate", "deflateRaw inflateRaw", "gzip gunzip", "gzip unzip", "deflate unzip", "brotliCompress brotliDecompress"];
      const results = [];
      for (const [pack, unpack] of ways.map((way) => way.split(" "))) {
        const [packer, unpacker] = [pack, unpack].map((name) => name[0].toUpperCase() + name.slice(1));
        const [, packed] = await calledBack((done) => zlib[pack](text, done));
        const piped = await zlib[`create${packer}`]().end(text).pipe(zlib[`create${unpacker}`]()).toArray();
        const copies = [(await calledBack((done) => zlib[unpack](zlib[`${pack}Sync`](text), done)))[1], zlib[`${unpack}Sync`](packed), Buffer.concat(piped)];
        const fails = (bytes) => typeof attempt(() => zlib[`${unpack}Sync`](bytes));
        results.push([packed.length < 1000, copies.map((copy) => copy.equals(text)), fails(packed.subarray(0, -9)), fails(text), [packer, unpacker].map((name) => zlib[name].name)]);
      }
      return results;
    },
    options: ({ deflateSync, gunzipSync, gzipSync, inflateSync }) => [
      deflateSync("abc", { level: 0 }),
      gunzipSync(Buffer.concat([gzipSync("a"), gzipSync("b")])),
      [{ dictionary: Buffer.from("abc") }, {}].map((options) => attempt(() => inflateSync(deflateSync("abc", { dictionary: Buffer.from("abc") }), options))),
      attempt(() => gunzipSync(gzipSync("abc"), { maxOutputLength: 2 })),
    ],
    crc32: each("crc32", [["é"], [Buffer.from("a"), 7], [1]]),
  },
};
