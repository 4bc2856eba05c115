// Packages from npm, as they are. The first part of a path picks one. lab/tests/packages.rs has the answers.

import { auth } from "./auth.js";
import { express } from "./express.js";
import { ajv, hono, jwt } from "./small.js";
import { sentry, telemetry } from "./tracing.js";

/** @type {Record<string, (request: any, env: any, ctx: any) => Response | Promise<Response>>} */
const handlers = { ajv, auth, express, hono, jwt, sentry, telemetry };

/** @type {ExportedHandler} */
export default { fetch: (request, env, ctx) => handlers[new URL(request.url).pathname.split("/")[1]](request, env, ctx) };
