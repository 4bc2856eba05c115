// A caching proxy for pages that differ by user.
//
// A cache that keys on the URL alone hands the first user's page to everybody after them. Here the key also
// holds a digest of the credentials, so a page is found only by someone who sends the token that fetched it.
// The origin is still the only judge of tokens: a forged one misses the cache, and is refused there.
// The price is that a revoked token reads its own pages for up to SECONDS more.
//
//   edgelab deploy workers/user-cache
//   edgelab request dublin https://user-cache.edge.test/inbox -H 'Authorization: Bearer ann'

interface Env {
  ORIGIN: string;
}

const SECONDS = 60;

export default {
  async fetch(request, env, ctx): Promise<Response> {
    const credentials = request.headers.get("authorization");
    if (!credentials) {
      return new Response("Send a token.\n", { status: 401, headers: { "www-authenticate": "Bearer" } });
    }
    const { origin, pathname, search } = new URL(request.url);
    // Joined as text: `new URL(pathname, env.ORIGIN)` would take a path such as //elsewhere.test/ for a host.
    const upstream = new Request(env.ORIGIN + pathname + search, request);
    if (request.method !== "GET") {
      return fetch(upstream);
    }

    const key = `${origin}/${await digest(credentials)}${pathname}${search}`;
    const stored = await caches.default.match(key);
    if (stored) {
      return forUser(stored, "hit");
    }

    const response = await fetch(upstream);
    if (mayKeep(response)) {
      // A clone is a second reader of the same stream. The user has the first bytes while the last are still
      // on their way, and `waitUntil` lets the cache finish after the user has.
      const copy = new Response(response.clone().body, response);
      copy.headers.set("cache-control", `max-age=${SECONDS}`);
      ctx.waitUntil(caches.default.put(key, copy));
    }
    return forUser(response, "miss");
  },
} satisfies ExportedHandler<Env>;

/** `private` is no bar, since each user has a cache to themselves. `Vary` is, since the key leaves headers out. */
function mayKeep({ status, headers }: Response): boolean {
  return status === 200 && !headers.has("vary") && !/no-store|no-cache/i.test(headers.get("cache-control") ?? "");
}

/** Keys end up in logs, where a token must not. */
async function digest(text: string): Promise<string> {
  const bytes = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Caches further on do not know of our key, so they are told to keep nothing. */
function forUser(response: Response, verdict: "hit" | "miss"): Response {
  const answer = new Response(response.body, response);
  answer.headers.set("cache-control", "no-store");
  answer.headers.set("x-cache", verdict);
  return answer;
}
