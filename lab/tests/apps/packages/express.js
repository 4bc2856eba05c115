import { httpServerHandler } from "cloudflare:node";
import make from "express";

/** @typedef {(request: any, response: any) => unknown} Handler */

const app = make().use(make.json());
app.post("/express/:name", /** @type {Handler} */ ({ params, query, body }, response) => response.status(201).cookie("a", "b").json({ params, query, body }));
app.get("/express/away", /** @type {Handler} */ (_, response) => response.redirect("/elsewhere"));
app.listen(3000);

export const express = /** @type {any} */ (httpServerHandler({ port: 3000 }).fetch);
