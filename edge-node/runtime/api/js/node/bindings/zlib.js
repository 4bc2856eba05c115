// What Node's `zlib` asks of C++. zlib itself is pako, and Brotli is the runtime's own codec.

import { core, primordials } from "ext:core/mod.js";
import { packed } from "ext:node/load.js";
import { missingFunction, refuse } from "ext:node/missing.js";
import { bytesOf } from "ext:web/bytes.js";
import { Codec } from "ext:web/codec.js";

const [pako, C] = [packed("pako"), packed("tables").zlib];
const NOTHING = new Uint8Array();

/** @typedef {[flush: number, input: ArrayBufferView | null, start: number, length: number, output: Uint8Array, at: number, room: number]} Write */

/** Each engine has a `step`, which fills what it can of the output, and gives how much input it has left. */
class Engine {
  /** The room that is left in the output, and the input that is. */
  state = new Uint32Array(2);
  /** @type {(this: Engine) => void} */
  done = () => {};
  isClosed = false;

  /** Node sets this. @type {(message: string, errno: number, code: string) => void} */
  onerror = () => {};

  /** @type {(flush: number, input: Uint8Array, output: Uint8Array) => [room: number, unread: number]} */
  step() {
    return refuse("This engine");
  }

  /** @param {Write} args */
  writeSync(...[flush, input, start, length, output, at, room]) {
    try {
      this.state.set(this.step(flush, input ? bytesOf(input).subarray(start, start + length) : NOTHING, output.subarray(at, at + room)));
      return true;
    } catch (error) {
      const { message, code = "Z_DATA_ERROR" } = /** @type {Error & { code?: string }} */ (error);
      this.onerror(message, C[code], code);
      return false;
    }
  }

  /** @param {Write} args */
  write(...args) {
    primordials.queueMicrotask(() => !this.isClosed && this.writeSync(...args) && this.done());
  }

  close() {
    this.isClosed = true;
  }
}

/** @type {(code: string, message: string) => Error} */
const failure = (code, message) => Object.assign(new Error(message), { code });

class Zlib extends Engine {
  #mode;
  #stream = new pako.ZStream();
  /** @type {Uint8Array | undefined} */
  #dictionary;
  #rejectsJunk = false;

  /** @param {number} mode */
  constructor(mode) {
    super();
    this.#mode = mode;
  }

  get #packs() {
    return [C.DEFLATE, C.GZIP, C.DEFLATERAW].includes(this.#mode);
  }

  /** @type {(bits: number, level: number, memory: number, strategy: number, state: Uint32Array<ArrayBuffer>, done: () => void, dictionary?: ArrayBufferView, rejectsJunk?: boolean) => void} */
  init(bits, level, memory, strategy, state, done, dictionary, rejectsJunk = false) {
    [this.state, this.done, this.#dictionary, this.#rejectsJunk] = [state, done, dictionary && bytesOf(dictionary), rejectsJunk];
    // zlib is told the format by a change to the window's bits.
    const window = { [C.GZIP]: bits + 16, [C.GUNZIP]: bits + 16, [C.UNZIP]: bits + 32, [C.DEFLATERAW]: -bits, [C.INFLATERAW]: -bits }[this.#mode] ?? bits;
    if (this.#packs) pako.zlibDeflateInit2(this.#stream, level, 8, window, memory, strategy);
    else pako.zlibInflateInit2(this.#stream, window);
    this.reset();
  }

  reset() {
    (this.#packs ? pako.zlibDeflateReset : pako.zlibInflateReset)(this.#stream);
    if (this.#dictionary && this.#packs) pako.zlibDeflateSetDictionary(this.#stream, this.#dictionary);
    if (this.#dictionary && this.#mode === C.INFLATERAW) pako.zlibInflateSetDictionary(this.#stream, this.#dictionary);
  }

  params() {
    refuse("Changing the level of a zlib stream");
  }

  /** @param {number} flush */
  #inflate(flush) {
    const stream = this.#stream;
    let status = pako.zlibInflate(stream, flush);
    if (status === C.Z_NEED_DICT) {
      if (!this.#dictionary) throw failure("Z_NEED_DICT", "Missing dictionary");
      if (pako.zlibInflateSetDictionary(stream, this.#dictionary) !== C.Z_OK) throw failure("Z_NEED_DICT", "Bad dictionary");
      status = pako.zlibInflate(stream, flush);
    }
    // A gzip file may have several members, and zeros after the last.
    const isGzip = this.#mode === C.GUNZIP || (this.#mode === C.UNZIP && stream.input[stream.next_in] === 0x1f);
    while (status === C.Z_STREAM_END && isGzip && !this.#rejectsJunk && stream.avail_in > 0 && stream.input[stream.next_in] !== 0) {
      this.reset();
      status = pako.zlibInflate(stream, flush);
    }
    return status;
  }

  /** @type {Engine["step"]} */
  step(flush, input, output) {
    const stream = Object.assign(this.#stream, { input, next_in: 0, avail_in: input.length, output, next_out: 0, avail_out: output.length });
    const status = this.#packs ? pako.zlibDeflate(stream, flush) : this.#inflate(flush);
    if (status === C.Z_OK || status === C.Z_BUF_ERROR) {
      if (flush === C.Z_FINISH && stream.avail_out > 0) throw failure("Z_BUF_ERROR", "unexpected end of file");
    } else if (status !== C.Z_STREAM_END) {
      throw failure(status === C.Z_DATA_ERROR ? "Z_DATA_ERROR" : "Z_STREAM_ERROR", stream.msg || "zlib error");
    }
    return [stream.avail_out, stream.avail_in];
  }
}

class Brotli extends Engine {
  #undoes;
  #format = "br";
  /** @type {Codec | undefined} */
  #codec;
  /** What is to come of the present input. @type {Iterator<Uint8Array, void> | undefined} */
  #coming;
  /** @type {Uint8Array} */
  #unsent = NOTHING;
  #hasEnded = false;

  /** @param {number} mode */
  constructor(mode) {
    super();
    this.#undoes = mode === C.BROTLI_DECODE;
  }

  /** @type {(given: Uint32Array, state: Uint32Array<ArrayBuffer>, done: () => void, dictionary?: unknown) => void} The other parameters are hints. */
  init(given, state, done, dictionary) {
    if (dictionary) refuse("A dictionary for Brotli");
    const setting = (/** @type {string} */ name) => ((given[C[`BROTLI_PARAM_${name}`]] | 0) === -1 ? undefined : given[C[`BROTLI_PARAM_${name}`]]);
    if (!this.#undoes) this.#format = `br ${setting("QUALITY") ?? C.BROTLI_DEFAULT_QUALITY} ${setting("LGWIN") ?? C.BROTLI_DEFAULT_WINDOW}`;
    [this.state, this.done] = [state, done];
  }

  reset() {
    this.#codec?.close();
    [this.#codec, this.#coming, this.#unsent, this.#hasEnded] = [undefined, undefined, NOTHING, false];
  }

  close() {
    super.close();
    this.reset();
  }

  /** @type {(flush: number, input: Uint8Array) => Generator<Uint8Array, void>} */
  *#convert(flush, input) {
    if (this.#hasEnded) return;
    const codec = (this.#codec ??= new Codec(this.#format, this.#undoes));
    yield* codec.push(input);
    if (flush === C.BROTLI_OPERATION_FLUSH) yield* codec.flush();
    this.#hasEnded = flush === C.BROTLI_OPERATION_FINISH;
    if (this.#hasEnded) yield* codec.push(null);
  }

  /** @type {Engine["step"]} */
  step(flush, input, output) {
    this.#coming ??= this.#convert(flush, input);
    let filled = 0;
    while (filled < output.length && this.#coming) {
      if (this.#unsent.length === 0) this.#unsent = this.#coming.next().value ?? NOTHING;
      if (this.#unsent.length === 0) this.#coming = undefined;
      const part = this.#unsent.subarray(0, output.length - filled);
      output.set(part, filled);
      [filled, this.#unsent] = [filled + part.length, this.#unsent.subarray(part.length)];
    }
    return [output.length - filled, 0];
  }
}

const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

export default {
  Zlib,
  BrotliDecoder: Brotli,
  BrotliEncoder: Brotli,
  ZstdCompress: missingFunction("Zstandard"),
  ZstdDecompress: missingFunction("Zstandard"),
  /** @type {(data: string | ArrayBufferView, start: number) => number} */
  crc32: (data, start) =>
    ~(typeof data === "string" ? core.encode(data) : bytesOf(data)).reduce((crc, byte) => (crc >>> 8) ^ CRC_TABLE[(crc ^ byte) & 0xff], ~start) >>> 0,
};
