// workerd's way to start a Worker while it runs: each host gets an isolate of its own, made from SOURCE.

/** @satisfies {ExportedHandler<{ LOADER: WorkerLoader, SOURCE: string, DATE: string }>} */
export default {
  fetch(request, env) {
    const host = request.headers.get("host");
    const worker = env.LOADER.get(host, () => ({
      compatibilityDate: env.DATE,
      mainModule: "index.js",
      modules: { "index.js": `${env.SOURCE}\n// ${host}` },
    }));
    return worker.getEntrypoint().fetch(request);
  },
};
