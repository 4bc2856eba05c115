// Answers /CASE/BINDING?ARGUMENT on a new connection of the `postgres` driver.

import postgres from "postgres";

/** @typedef {(sql: postgres.Sql, argument: string, binding: Hyperdrive) => Promise<unknown>} Case */

/** @type {Case} */
const price = async (sql, name) => (await sql`select price from items where name = ${name}`)[0]?.price;

/** @type {Record<string, Case>} */
const CASES = {
  price,
  raise: async (sql, name) => (await sql`update items set price = price + 1 where name = ${name} returning price`)[0],
  transaction: (sql, name, binding) => sql.begin((inside) => price(/** @type {any} */ (inside), name, binding)),
  item: async (sql, name) => (await sql`select * from items where name = ${name}`)[0],
  text: (sql, text) => sql.unsafe(text),
  rows: async (sql, count) => (await sql`select repeat('x', 100) from generate_series(1, ${count}::int)`).length,

  // Hits, misses and failures on one connection, none waiting for another.
  async pipeline(sql, name, binding) {
    const queries = [price(sql, name, binding), sql`select 1 / ${0}::int`, sql`selec ${"1"}`, price(sql, "jam", binding)];
    const outcomes = await Promise.allSettled([...queries, price(sql, name, binding)]);
    return outcomes.map((outcome) => (outcome.status === "fulfilled" ? outcome.value : outcome.reason.code));
  },

  async cursor(sql) {
    const sizes = [];
    for await (const rows of sql`select generate_series(1, 5)`.cursor(2)) sizes.push(rows.length);
    return sizes;
  },

  async setting(sql, tenant) {
    await sql`select set_config('app.tenant', ${tenant}, false)`;
    await sql`set time zone 'Asia/Tokyo'`;
    return (await sql`select current_setting('app.tenant') as tenant, to_char(to_timestamp(0), 'HH24') as hour`)[0];
  },

  async user(_sql, user, binding) {
    return postgres(binding.connectionString, { user, fetch_types: false })`select 1`;
  },

  // A request for TLS, which the proxy declines.
  async socket(_sql, _argument, binding) {
    const socket = binding.connect();
    await socket.writable.getWriter().write(new Uint8Array([0, 0, 0, 8, 4, 210, 22, 47]));
    return new TextDecoder().decode((await socket.readable.getReader().read()).value);
  },
};

/** @type {ExportedHandler<Record<string, Hyperdrive>>} */
export default {
  async fetch(request, env) {
    const url = new URL(request.url);
    const [, name, bound] = url.pathname.split("/");
    const connection = Object.fromEntries([...request.headers].filter(([header]) => header === "timezone"));
    const sql = postgres(env[bound].connectionString, { max: 1, connection });
    try {
      return Response.json(await CASES[name](sql, url.searchParams.get("q") ?? "", env[bound]));
    } catch (error) {
      const { code, message } = /** @type {postgres.PostgresError} */ (error);
      return Response.json({ code, message });
    } finally {
      await sql.end();
    }
  },
};
