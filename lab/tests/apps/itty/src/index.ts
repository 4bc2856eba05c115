// A small API on itty-router.

import { AutoRouter, cors, error, type IRequest, StatusError, withContent, withCookies } from "itty-router";

const { preflight, corsify } = cors();
const router = AutoRouter<IRequest, [{ GREETING: string }]>({ before: [preflight], finally: [corsify] });

function signedIn({ cookies }: IRequest) {
  if (!cookies.user) return error(401, "sign in first");
}

router
  .get("/greet/:name", ({ name, query }, env) => ({ text: `${env.GREETING} ${name}`, lang: query.lang }))
  .post("/echo", withContent, ({ content }) => ({ content }))
  .get("/me", withCookies, signedIn, ({ cookies }) => ({ user: cookies.user }))
  .get("/teapot", () => {
    throw new StatusError(418, "short and stout");
  })
  .post("/shout", ({ body }) => {
    const upper = new TransformStream<string, string>({ transform: (text, out) => out.enqueue(text.toUpperCase()) });
    const text = body?.pipeThrough(new TextDecoderStream());
    return new Response(text?.pipeThrough(upper).pipeThrough(new TextEncoderStream()));
  });

export default { ...router };
