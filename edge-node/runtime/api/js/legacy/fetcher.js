// The shorthands for `fetch` that bindings and stubs had before RPC needed their names.

/** @param {(url: string, init: object) => Promise<any>} fetch */
export function shorthands(fetch) {
  /** @type {(method: string, response: Response) => void} */
  function check(method, { ok, status, statusText }) {
    if (!ok) throw new Error(`HTTP ${method} request failed: ${status} ${statusText}`);
  }
  return {
    /** @type {(url: string, type?: string) => Promise<unknown>} */
    async get(url, type = "text") {
      const response = await fetch(url, {});
      if (response.status === 404 || response.status === 410) return null;
      check("GET", response);
      if (type === "stream") return response.body;
      if (!["text", "json", "arrayBuffer"].includes(type)) throw new TypeError(`Unknown response type: ${type}.`);
      return response[type]();
    },
    /** @type {(url: string, body: unknown, options?: { expiration?: number, expirationTtl?: number }) => Promise<void>} */
    async put(url, body, { expiration, expirationTtl } = {}) {
      const target = new URL(url);
      if (expiration !== undefined) target.searchParams.append("expiration", `${expiration}`);
      if (expirationTtl !== undefined) target.searchParams.append("expiration_ttl", `${expirationTtl}`);
      check("PUT", await fetch(target.href, { method: "PUT", body }));
    },
    /** @param {string} url */
    async delete(url) {
      check("DELETE", await fetch(url, { method: "DELETE" }));
    },
  };
}
