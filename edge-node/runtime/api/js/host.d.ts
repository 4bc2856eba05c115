// What the modules here import from Rust and from deno_core. js/web and js/io declare their own ops.

declare module "ext:core/ops" {
  export function op_log(message: string, level: number): void;
  export function op_report(message: string): void;
  export function op_request_headers(request: number): string;
  export function op_request_cf(request: number): string;
  export function op_request_props(request: number): string | null;
  export function op_next_turn(): Promise<void>;
  export function op_own_names(): [worker: string, classes: string[]];
  export function op_own_files(): [name: string, contents: Uint8Array][];
  export function op_node_module(specifier: string): string | null;
  export function op_accepted_encodings(request: number): string | null;
  export function op_on_client_gone(request: number, listener: () => void): boolean;
  export function op_respond(
    request: number,
    status: number,
    statusText: string,
    headers: string | null,
    body: Uint8Array | string | number | null,
  ): void;
  export function op_fail(request: number, passThrough: boolean, thrown: string): void;
  export function op_background_begin(request: number): number;
  export function op_background_end(request: number): void;
  export function op_body_read(body: number): Promise<Uint8Array<ArrayBuffer>>;
  export function op_body_read_all(body: number): Promise<Uint8Array<ArrayBuffer>>;
  export function op_body_read_soonest(body: number): Uint8Array<ArrayBuffer> | Promise<Uint8Array<ArrayBuffer>>;
  export function op_body_close(body: number): void;
  export function op_body_open(length: number): number;
  export function op_body_write(body: number, chunk: Uint8Array): boolean | Promise<boolean>;
  export function op_body_abandoned(body: number): Promise<void>;
  export function op_body_end(body: number, complete: boolean): void;
}

declare module "ext:core/mod.js" {
  export const core: {
    encode(text: string): Uint8Array;
    decode(bytes: Uint8Array): string;
    serialize(value: unknown): Uint8Array;
    deserialize(bytes: Uint8Array): any;
    isArrayBuffer(value: unknown): boolean;
    isBoxedPrimitive(value: unknown): boolean;
    isDataView(value: unknown): boolean;
    isDate(value: unknown): boolean;
    isMap(value: unknown): boolean;
    isNativeError(value: unknown): boolean;
    isProxy(value: unknown): boolean;
    isRegExp(value: unknown): boolean;
    isSet(value: unknown): boolean;
    getPromiseDetails(promise: Promise<unknown>): [state: number, result: unknown];
    getProxyDetails(value: unknown): [target: object, handler: object] | null;
    getAsyncContext(): number | undefined | [mark: number | undefined, stores: unknown];
    setAsyncContext(context: unknown): void;
    createLazyLoader(specifier: string): () => unknown;
    registerErrorBuilder(name: string, build: (message: string) => Error): void;
    setReportExceptionCallback(report: (error: unknown) => void): void;
    setUnhandledPromiseRejectionHandler(handle: (promise: unknown, reason: unknown) => boolean): void;
  };
}

declare module "ext:deno_web/console.js" {
  export const Console: new (print: (message: string, level: number) => void) => typeof console;
}

declare module "ext:deno_web/01_dom_exception.js" {
  export const DOMException: typeof globalThis.DOMException;
}

declare module "ext:deno_web/08_text_encoding.js" {
  export const TextDecoder: typeof globalThis.TextDecoder;
  export const TextEncoder: typeof globalThis.TextEncoder;
}
