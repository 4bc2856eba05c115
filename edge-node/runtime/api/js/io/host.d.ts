// The ops of src/io.

declare module "ext:core/ops" {
  export type Target =
    | "network"
    | "public"
    | "assets"
    | { ratelimit: { namespace: string; limit: number; period: number } }
    | { service: { worker: string; entrypoint: string | null; props?: string | null } }
    | { cache: { name: string | undefined } }
    | { store: { kind: "kv" | "r2"; id: string } }
    | { object: { worker: string; class: string; id: string; name?: string; hint?: string } };

  export type Answer = {
    status: number;
    statusText: string;
    lines: string;
    body: number;
    channel: number;
    /** Set if the response stands for a Worker's failure. It is empty unless the Worker threw. */
    thrown: string | null;
  };

  export function op_d1_send(database: string, path: string, batch: string): Promise<[isReply: boolean, text: string]>;
  export function op_kv_cached(
    namespace: string,
    key: string,
    cacheTtl: number | undefined,
  ): [value: Uint8Array<ArrayBuffer>, metadata: string | null] | null;
  export function op_subrequest(
    target: Target,
    method: string,
    url: string,
    headers: string,
    body: Uint8Array | string | number | null,
    abort: number,
  ): Promise<Answer>;
  export function op_subrequest_abort(abort: number): void;
  export function op_rpc_open(target: Target): [channel: number, outcome: Promise<Answer>];
  export function op_rpc_accept(): number;

  export function op_socket_open(host: string, port: number): Promise<number>;
  export function op_socket_start_tls(socket: number, host: string): Promise<number>;
  export function op_socket_read(socket: number): Promise<Uint8Array<ArrayBuffer>>;
  export function op_socket_write(socket: number, bytes: Uint8Array): Promise<void>;
  export function op_socket_finish(socket: number): Promise<void>;
  export function op_socket_drop(socket: number): void;

  export function op_channel_pair(): [number, number];
  export function op_channel_send(channel: number, data: Uint8Array | string): void;
  export function op_channel_receive(
    channel: number,
  ): Promise<string | Uint8Array<ArrayBuffer> | [code: number, reason: string] | null>;
  export function op_channel_close(channel: number, code: number, reason: string): void;
  export function op_channel_unheard(channel: number): Promise<void>;
  export function op_channel_drop(channel: number): void;
  export function op_channel_hand_over(channel: number): void;
}
