// What the modules here import from Rust (src/web), and from deno_web.

declare module "ext:core/ops" {
  type Bytes = Uint8Array;

  export function op_timer_start(id: number, delay: number): Promise<void>;
  export function op_timer_end(id: number): boolean;
  export function op_frozen_now(): number;
  export function op_current_request(): number;
  export function op_request_own<T extends object>(offered: T): T | null;

  export function op_get_constructor_name(value: object): string;
  export function op_get_non_index_property_names(value: object, filter: number): PropertyKey[];
  export function op_preview_entries(iterator: object, tellsIfPairs: boolean): unknown[];

  export function op_codec_open(format: string, undo: boolean, first: Bytes): number;
  export function op_codec_feed(id: number, bytes: Bytes): void;
  export function op_codec_flush(id: number): void;
  export function op_codec_read(id: number, out: Bytes): number;
  export function op_codec_close(id: number): void;

  export function op_ada_parse(input: string, base: string | null, places: Uint32Array): string | true | null;
  export function op_ada_set(href: string, part: string, value: string, places: Uint32Array): string | true | null;

  export function op_check_selector(selector: string): void;
  export function op_rewriter_open(handlers: { selector?: string; names: string[] }[], charset: string): number;
  export function op_rewriter_read(id: number, piece: Bytes): string;
  export function op_rewriter_edit(id: number, piece: Bytes, edits: string): Uint8Array<ArrayBuffer>;
  export function op_rewriter_close(id: number): void;

  export function op_scrypt(password: Bytes, salt: Bytes, logCost: number, blockSize: number, parallel: number, out: Bytes): void;
  export function op_random(out: Bytes): void;
  export function op_equal(a: Bytes, b: Bytes): boolean;
  export function op_digest(hash: string, data: Bytes): Bytes;
  export function op_hmac(hash: string, key: Bytes, data: Bytes): Bytes;
  export function op_hkdf(hash: string, key: Bytes, salt: Bytes, info: Bytes, out: Bytes): void;
  export function op_pbkdf2(hash: string, password: Bytes, salt: Bytes, iterations: number, out: Bytes): void;
  export function op_aes(
    mode: string,
    encrypt: boolean,
    key: Bytes,
    iv: Bytes,
    additional: Bytes,
    size: number,
    data: Bytes,
  ): Bytes;
  export function op_oaep(encrypt: boolean, key: Bytes, hash: string, label: Bytes, data: Bytes): Bytes;
  export function op_is_prime(candidate: Bytes): boolean;
  export function op_rsa_from_primes(p: Bytes, q: Bytes, e: Bytes): Bytes;
  export function op_key_generate(family: string): Bytes;
  export function op_key_parts(family: string, key: Bytes, isPrivate: boolean): Bytes[];
  export function op_key_assemble(family: string, parts: Bytes[]): Bytes;
  export function op_sign(family: string, key: Bytes, hash: string, salt: number, data: Bytes): Bytes;
  export function op_verify(
    family: string,
    key: Bytes,
    hash: string,
    salt: number,
    data: Bytes,
    signature: Bytes,
  ): boolean;
  export function op_agree(family: string, privateKey: Bytes, publicKey: Bytes): Bytes;
}

declare module "ext:deno_web/02_event.js" {
  export const Event: typeof globalThis.Event;
  export const EventTarget: typeof globalThis.EventTarget;
  export type EventTarget = globalThis.EventTarget;
  export const MessageEvent: typeof globalThis.MessageEvent;
  export const CloseEvent: typeof globalThis.CloseEvent;
  export const ErrorEvent: typeof globalThis.ErrorEvent;
  export function defineEventHandler(prototype: object, type: string): void;
  export function saveGlobalThisReference(target: object): void;
}

declare module "ext:deno_web/03_abort_signal.js" {
  export const AbortController: typeof globalThis.AbortController;
  export const AbortSignal: typeof globalThis.AbortSignal;
}

declare module "ext:deno_web/06_streams.js" {
  export const ReadableStream: typeof globalThis.ReadableStream;
  export const ReadableStreamBYOBReader: typeof globalThis.ReadableStreamBYOBReader;
  export const TransformStream: typeof globalThis.TransformStream;
  export const WritableStream: typeof globalThis.WritableStream;
  export function isReadableStreamDisturbed(stream: object): boolean;
  export function readableStreamDisturb(stream: object): void;
}

declare module "ext:deno_web/console.js" {
  export function setNoColorFns(stdout: () => boolean, stderr: () => boolean): void;
  export function inspectArgs(args: unknown[]): string;
}

declare module "ext:deno_web/08_text_encoding.js" {
  export const TextDecoderStream: typeof globalThis.TextDecoderStream;
  export const TextEncoderStream: typeof globalThis.TextEncoderStream;
}

declare module "ext:core/mod.js" {
  export const primordials: { queueMicrotask: typeof queueMicrotask };
}
