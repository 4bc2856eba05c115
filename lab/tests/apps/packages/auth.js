import { betterAuth } from "better-auth";
import { getMigrations } from "better-auth/db/migration";

/** @type {(request: Request, env: { DB: D1Database }) => Promise<Response>} */
export async function auth(request, { DB }) {
  const options = {
    baseURL: new URL(request.url).origin,
    basePath: "/auth",
    database: DB,
    emailAndPassword: { enabled: true },
    secret: "a secret that is for this test alone",
    telemetry: { enabled: false },
  };
  await (await getMigrations(options)).runMigrations();
  return betterAuth(options).handler(request);
}
