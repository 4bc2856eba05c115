// A small API: a middleware, a few routes, a parameter, a query and JSON.

import { Hono } from "hono";

const app = new Hono();

app.use(async (c, next) => {
  await next();
  c.header("x-powered-by", "Hono");
});
app.get("/", (c) => c.text("Hello, world!\n"));
app.get("/users", (c) => c.json([]));
app.post("/users", async (c) => c.json(await c.req.json(), 201));
app.get("/users/:id", (c) => c.json({ id: c.req.param("id"), fields: c.req.query("fields")?.split(",") }));

export default app;
