// A small API on Hono, with the middleware that such apps commonly use.

import { Hono } from "hono";
import { getSignedCookie, setSignedCookie } from "hono/cookie";
import { cors } from "hono/cors";
import { etag } from "hono/etag";
import { HTTPException } from "hono/http-exception";
import { jwt, sign } from "hono/jwt";
import { requestId } from "hono/request-id";
import { streamSSE } from "hono/streaming";

const app = new Hono<{ Bindings: { JWT_SECRET: string } }>();

app.use(requestId(), cors());
app.use(async (c, next) => {
  await next();
  c.header("x-method", c.req.method);
});

app.get("/users/:id", etag(), (c) => c.json({ id: c.req.param("id"), tags: c.req.queries("tag") ?? [] }));

app.post("/sum", async (c) => {
  const { numbers } = await c.req.json<{ numbers?: number[] }>();
  if (!numbers) throw new HTTPException(400, { message: "no numbers" });
  return c.json({ sum: numbers.reduce((sum, n) => sum + n, 0) }, 201);
});

app.post("/upload", async (c) => {
  const { title, file } = await c.req.parseBody();
  return c.json({ title, file: file instanceof File && [file.name, await file.text()] });
});

app.post("/login/:user", async (c) => {
  await setSignedCookie(c, "user", c.req.param("user"), c.env.JWT_SECRET, { httpOnly: true });
  return c.text(await sign({ sub: c.req.param("user") }, c.env.JWT_SECRET, "HS256"));
});
app.get("/cookie", async (c) => c.text((await getSignedCookie(c, c.env.JWT_SECRET, "user")) || "nobody"));
app.get(
  "/private",
  (c, next) => jwt({ secret: c.env.JWT_SECRET, alg: "HS256" })(c, next),
  (c) => c.json(c.get("jwtPayload")),
);

app.get("/events", (c) =>
  streamSSE(c, async (events) => {
    for (const data of ["one", "two"]) {
      await events.writeSSE({ data });
      await events.sleep(1);
    }
  }),
);

app.get("/long", (c) => c.text("edge ".repeat(1000), 200, { "content-encoding": "gzip" }));

export default app;
