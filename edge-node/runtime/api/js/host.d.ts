// What the modules here import from Rust (src/ops.rs), deno_core and deno_web.

declare module "ext:core/ops" {
  export function op_log(message: string, level: number): void;
  export function op_request_headers(id: number): string;
  export function op_request_cf(id: number): string;
  export function op_request_read(id: number): Promise<Uint8Array>;
  export function op_respond(id: number, status: number, headers: string | null, content: string | Uint8Array | null | true): void;
  export function op_response_write(id: number, chunk: Uint8Array): Promise<boolean>;
  export function op_response_end(id: number, complete: boolean): Promise<void>;
  export function op_release(id: number): void;
}

declare module "ext:core/mod.js" {
  export const core: {
    encode(text: string): Uint8Array;
    decode(bytes: Uint8Array): string;
    createLazyLoader(specifier: string): () => unknown;
    registerErrorBuilder(name: string, build: (message: string) => Error): void;
    setReportExceptionCallback(report: (error: unknown) => void): void;
    setUnhandledPromiseRejectionHandler(handle: (promise: unknown, reason: unknown) => boolean): void;
  };
}

declare module "ext:deno_web/00_url.js" {
  export const URL: typeof globalThis.URL;
  export const URLSearchParams: typeof globalThis.URLSearchParams;
}

declare module "ext:deno_web/01_console.js" {
  export const Console: new (print: (message: string, level: number) => void) => typeof console;
}

declare module "ext:deno_web/01_dom_exception.js" {
  export const DOMException: typeof globalThis.DOMException;
}

declare module "ext:deno_web/08_text_encoding.js" {
  export const TextDecoder: typeof globalThis.TextDecoder;
  export const TextEncoder: typeof globalThis.TextEncoder;
}
