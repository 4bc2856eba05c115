// Every new lab serves this at https://hello.edge.test/. The same code runs on every server;
// `request.cf` tells it which PoP it is in, and where its client is.

/** @satisfies {ExportedHandler} */
export default {
  /** @param {Request<unknown, IncomingRequestCfProperties>} request */
  fetch(request) {
    const { colo, city, country, asn, httpProtocol, tlsVersion } = request.cf ?? {};
    const address = request.headers.get("cf-connecting-ip");
    const place = city ? `${city}, ${country} (AS${asn})` : "an unknown place";
    return new Response(
      `Hello from ${colo}!\nYou are ${address} in ${place}, speaking ${httpProtocol} over ${tlsVersion || "plain TCP"}.\n`,
    );
  },
};
