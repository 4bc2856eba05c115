// `rows_written` counts the entries of indexes, and `changes` does not.
export default {
  async fetch(request, { DB }) {
    await DB.exec(`CREATE TABLE users (id INTEGER PRIMARY KEY, mail UNIQUE, first, last, age)
      CREATE INDEX names ON users (first, last)
      CREATE TABLE log (what TEXT PRIMARY KEY)
      CREATE TRIGGER gone AFTER DELETE ON users BEGIN INSERT INTO log VALUES (old.mail); END`);
    const out = {};
    for (const sql of [
      "INSERT INTO users (mail) VALUES ('a'), ('b'), ('c')",
      "INSERT OR IGNORE INTO users (mail) VALUES ('a')",
      "INSERT INTO users (mail) VALUES ('a') ON CONFLICT DO UPDATE SET age = 1",
      "UPDATE users SET age = 2",
      "UPDATE users SET first = 'x', last = 'y'",
      "UPDATE users SET mail = 'd', last = 'z' WHERE id = 1",
      "DELETE FROM users WHERE id = 1",
      "DELETE FROM log",
    ]) {
      const { meta } = await DB.prepare(sql).run();
      out[sql] = `${meta.changes} changes, ${meta.rows_written} written`;
    }
    return Response.json(out);
  },
};
