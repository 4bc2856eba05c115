import { generateKeyPairSync } from "node:crypto";
import { Ajv } from "ajv";
import { Hono } from "hono";
import { contextStorage, getContext } from "hono/context-storage";
import tokens from "jsonwebtoken";

// It makes a function from text, which only start-up may do.
const validate = new Ajv().compile({ type: "object", required: ["name"] });

/** @param {Request} request */
export const ajv = async (request) => Response.json(validate(await request.json()) || validate.errors?.[0].message);

const app = new Hono().use(contextStorage()).get("*", async (context) => {
  await scheduler.wait(1);
  return context.json(getContext().req.path);
});

export const hono = app.fetch;

export function jwt() {
  const shared = { privateKey: "secret", publicKey: "secret" };
  const [rsa, ec] = [generateKeyPairSync("rsa", { modulusLength: 2048 }), generateKeyPairSync("ec", { namedCurve: "P-256" })];
  const subjects = Object.entries({ HS256: shared, RS256: rsa, PS256: rsa, ES256: ec }).map(
    ([algorithm, { privateKey, publicKey }]) => tokens.verify(tokens.sign({ sub: algorithm }, privateKey, { algorithm }), publicKey).sub,
  );
  /** @type {string | undefined} */
  let forged;
  try {
    tokens.verify(tokens.sign({}, "guess"), "secret");
  } catch (error) {
    forged = String(error);
  }
  return Response.json([subjects, forged]);
}
