// TLS ends before a request reaches the Worker, so a server is the same as one of `http`.

import { clientFor } from "ext:node/http/client.js";
import http from "ext:node/modules/http.js";

export default { ...clientFor("https:"), createServer: http.createServer, Server: http.Server };
