import { DurableObject } from "cloudflare:workers";

export class Library extends DurableObject {
  run() {
    const { storage } = this.ctx;
    const rows = (sql, ...params) => [...storage.sql.exec(sql, ...params).raw()].flat();
    rows(`CREATE TABLE authors (id INTEGER PRIMARY KEY); CREATE TABLE books (author REFERENCES authors ON DELETE CASCADE);
      INSERT INTO authors VALUES (1), (2), (3); INSERT INTO books VALUES (1), (2), (3)`);
    const deleted = rows("DELETE FROM books RETURNING author ORDER BY author DESC LIMIT ?", 1);
    const rebuild = () => {
      try {
        rows("PRAGMA foreign_keys = OFF");
        rows("DROP TABLE authors");
        return "ok";
      } catch (error) {
        return error.message.includes("rows of books") ? "refused" : error.message;
      }
    };
    const books = () => rows("SELECT author FROM books");
    return { deleted, inside: [storage.transactionSync(rebuild), books()], outside: [rebuild(), books()] };
  }

  fetch() {
    const [client, server] = Object.values(new WebSocketPair());
    this.ctx.acceptWebSocket(server);
    this.ctx.setHibernatableWebSocketEventTimeout(1);
    return new Response(null, { status: 101, webSocket: client });
  }

  async webSocketMessage(socket) {
    await new Promise((resolve) => setTimeout(resolve, 30_000));
    socket.close(1000, "it ran on");
  }
}

export default {
  async fetch(request, { LIBRARY }) {
    const sql = await LIBRARY.getByName("sql").run();
    const { webSocket } = await LIBRARY.getByName("slow").fetch("http://object/", { headers: { upgrade: "websocket" } });
    webSocket.accept();
    webSocket.send("");
    const { code } = await new Promise((resolve) => webSocket.addEventListener("close", resolve));
    return Response.json({ ...sql, pastTimeout: code });
  },
};
