# Three nodes on one PostgreSQL, behind a balancer. docs/install.md says how to start it.
name: perdure

x-node: &node
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  environment:
    PERDURE_STORE: postgres://perdure@postgres/perdure?sslmode=disable
    PERDURE_TOKEN: ${PERDURE_TOKEN:?put a token in .env, as docs/install.md shows}
    # Outside the URL, a password needs no escaping.
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?put a password in .env, as docs/install.md shows}
  healthcheck:
    test: [CMD, perdure, instances, list, --limit=1]
    interval: 5s
    timeout: 5s
    start_period: 30s
  depends_on:
    postgres:
      condition: service_healthy

services:
  node1: *node
  node2: *node
  node3: *node

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: perdure
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the server that sets up a new database answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=perdure]
      interval: 2s
      start_period: 1m

  balancer:
    image: haproxy:3.2-alpine
    restart: unless-stopped
    ports:
      - 127.0.0.1:4001:4001
      - 127.0.0.1:8082:8082
    volumes:
      - ./deploy/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro
    depends_on: [node1, node2, node3]

volumes:
  postgres:
