// Each sends to the collector whose address is in the query.

import { context } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { captureException, withSentry } from "@sentry/cloudflare";

/** @param {Request} request */
const collector = (request) => new URL(request.url).searchParams.get("collector");

/** @type {(request: any, env: any, ctx: any) => Response | Promise<Response>} */
export function sentry(request, env, ctx) {
  /** @type {ExportedHandlerFetchHandler} */
  const fetch = () => (captureException(new Error("on purpose")), new Response("captured"));
  return withSentry(() => ({ dsn: `http://key@${collector(request)}/1` }), { fetch }).fetch(request, env, ctx);
}

context.setGlobalContextManager(new AsyncLocalStorageContextManager());

/** @param {Request} request */
export async function telemetry(request) {
  const exporter = new OTLPTraceExporter({ url: `http://${collector(request)}/v1/traces` });
  const provider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
  const tracer = provider.getTracer("shop");
  await tracer.startActiveSpan("outer", async (span) => {
    await scheduler.wait(1);
    tracer.startSpan("inner").end();
    span.end();
  });
  await provider.shutdown();
  return new Response("traced");
}
