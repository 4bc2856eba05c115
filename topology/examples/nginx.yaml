# nginx on port 8080 of every server, beside Workers:
#   edgelab exec paris -- curl -i http://edge.test:8080/
version: 1
name: nginx

services:
  web:
    command: [nginx, -p, "{{folder}}", -c, nginx/nginx.conf]
    package: nginx
    files: [nginx]                    # the folder beside this file
    tcp: [8080]                       # with `workers: false`, it could have 80 and 443
    health: { http: /health }
    stop_signal: SIGQUIT              # on SIGTERM nginx would drop its requests

transits:
  atlantic: { sites: [lhr, iad] }

pops:
  lhr: { servers: 2, transit: [atlantic] }
  iad: { servers: 1, transit: [atlantic] }

clients:
  paris: { at: cdg, transit: [atlantic] }
  boston: { at: bos, transit: [atlantic] }
