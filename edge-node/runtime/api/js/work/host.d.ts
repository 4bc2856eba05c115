// The ops of src/work.rs.

declare module "ext:core/ops" {
  /** Times are in seconds. */
  export type Consumer = {
    batchSize: number;
    batchTimeout: number;
    retries: number;
    retryDelay: number;
    concurrency: number;
    deadLetterQueue: string | null;
  };

  export function op_consumer(queue: string): [worker: string, consumer: Consumer] | null;
  export function op_workflow(name: string): [worker: string, workflow: { class: string; mostSteps: number }] | null;
}
