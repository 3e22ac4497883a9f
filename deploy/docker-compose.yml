# docs/operations.md says how to use, scale and back this up.
name: brood

x-image: &image
  image: ${BROOD_IMAGE:-brood:compose}
  pull_policy: never

# These win over .env, all of which the five services get too.
x-environment: &environment
  BROOD_CONFIG: /etc/brood/brood.json5
  BROOD_DATA: /var/lib/brood
  BROOD_WORKSPACE_STORE: ${BROOD_WORKSPACE_STORE:-postgres}
  BROOD_CACHE: /var/cache/brood
  BROOD_URL: http://127.0.0.1:${BROOD_PORT:-18790}
  BROOD_METRICS_LISTEN: :9464
  BROOD_TOKEN: ${BROOD_TOKEN:-}
  # A URL that names a user and no password takes the password from its file.
  BROOD_DATABASE_URL: ${BROOD_DATABASE_URL:-postgres://brood@postgres:5432/brood?sslmode=disable}
  BROOD_DATABASE_PASSWORD_FILE: /secrets/postgres
  BROOD_NATS_URL: ${BROOD_NATS_URL:-nats://brood@nats:4222}
  BROOD_NATS_PASSWORD_FILE: /secrets/nats
  BROOD_WORKER_MEMORY: ${BROOD_WORKER_MEMORY:-}
  OTEL_EXPORTER_OTLP_ENDPOINT: ${OTEL_EXPORTER_OTLP_ENDPOINT:-http://tempo:4318}
  ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
  OPENAI_API_KEY: ${OPENAI_API_KEY:-}
  SCRIPTED_MODEL_URL: http://model:8080/v1
  # For a config from before workspaces were kept in Postgres.
  WORKSPACES: /workspaces

x-check: &check
  interval: 5s
  timeout: 3s
  retries: 12

x-service: &service
  <<: *image
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file:
    - { path: .env, required: false }
    - { path: ../.env, required: false }
  environment: *environment
  volumes:
    - &config ./config:/etc/brood:ro
    - &secrets secrets:/secrets:ro
  depends_on: &infrastructure
    postgres: { condition: service_healthy }
    nats: { condition: service_healthy }
  # Longer than an announcer takes to finish an attempt and to report it.
  stop_grace_period: 40s
  healthcheck:
    <<: *check
    test: [CMD, wget, -Y, "off", -q, -O, /dev/null, "http://127.0.0.1:9464/healthz"]

# These stop before the schedulers do, so that they can hand their work over.
x-needs-scheduler: &needs-scheduler
  <<: *infrastructure
  scheduler: { condition: service_started }

x-after-secrets: &after-secrets
  secrets: { condition: service_completed_successfully }

services:
  secrets:
    <<: *image
    # It is built if it is missing, and after that only when you ask, so that scaling is no upgrade.
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: { BROOD_PACKAGES: "${BROOD_PACKAGES:-}" }
    entrypoint: [make-secrets, /secrets]
    network_mode: none
    volumes: ["secrets:/secrets", &data "data:/var/lib/brood"]

  front:
    image: haproxy:3.2.4-alpine
    restart: unless-stopped
    stop_signal: SIGTERM
    cap_drop: [ALL]
    ports: ["${BROOD_BIND:-127.0.0.1}:${BROOD_PORT:-18790}:${BROOD_PORT:-18790}"]
    environment:
      BROOD_PORT: ${BROOD_PORT:-18790}
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    # An older installation's router holds the port until it is replaced.
    depends_on: [router]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8404/healthz"]

  router:
    <<: *service
    # It has the front's port, so that the links which it prints work outside.
    command: [serve, router, --listen, ":${BROOD_PORT:-18790}", --proxy-protocol]
    volumes: [*config, *secrets, *data]
    healthcheck:
      <<: *check
      test: [CMD, wget, -Y, "off", -q, -O, /dev/null, "http://127.0.0.1:${BROOD_PORT:-18790}/readyz"]

  scheduler:
    <<: *service
    command: [serve, scheduler]
    # The workspaces that an older installation left in this volume are taken into Postgres, once.
    environment:
      <<: *environment
      BROOD_IMPORT_FROM: /workspaces
    volumes: [*config, *secrets, "workspaces:/workspaces:ro"]
    deploy: { replicas: 2 }

  worker:
    <<: *service
    command: [serve, worker]
    # A worker exits once its model calls and commands have ended, which is usually in seconds. One that is
    # killed first has them made again, and paid for twice. `docker compose kill worker` does not wait.
    stop_grace_period: 1h
    depends_on: *needs-scheduler
    deploy: { replicas: 3 }

  announcer:
    <<: *service
    command: [serve, announcer]
    volumes: [*config, *secrets, *data]
    depends_on: *needs-scheduler

  heartbeat:
    <<: *service
    command: [serve, heartbeat]

  model:
    <<: *image
    command: [demo, --serve-model, ":8080"]
    restart: unless-stopped
    depends_on: *after-secrets
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]

  postgres:
    image: postgres:17.6-alpine
    command: [postgres, -c, max_connections=500, -c, shared_buffers=512MB, -c, max_wal_size=4GB]
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: brood
      POSTGRES_PASSWORD_FILE: /secrets/postgres
    volumes: ["secrets:/secrets:ro", "postgres:/var/lib/postgresql/data"]
    depends_on: *after-secrets
    healthcheck:
      <<: *check
      test: [CMD, pg_isready, -q, -h, 127.0.0.1, -U, brood]

  # It needs no volume: all that it carries is in Postgres too.
  nats:
    image: nats:2.11.8-alpine
    command: [nats-server, --config, /secrets/nats.conf, --jetstream, --http_port, "8222"]
    restart: unless-stopped
    volumes: ["secrets:/secrets:ro"]
    depends_on: *after-secrets
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]

  tempo:
    image: grafana/tempo:2.8.2
    command: [-config.file=/etc/tempo.yaml]
    restart: unless-stopped
    volumes: ["./tempo.yaml:/etc/tempo.yaml:ro", "tempo:/var/tempo"]
    healthcheck:
      <<: *check
      test: [CMD, /busybox/wget, -q, -O, /dev/null, "http://127.0.0.1:3200/ready"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    entrypoint: [sh, /etc/alertmanager/start, --storage.path=/alertmanager]
    restart: unless-stopped
    environment:
      BROOD_ALERT_WEBHOOK_URL: ${BROOD_ALERT_WEBHOOK_URL:-}
      BROOD_ALERT_SLACK_URL: ${BROOD_ALERT_SLACK_URL:-}
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
    volumes:
      - secrets:/secrets:ro
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    # Compose gives up at the first container that cannot start. This one is last, since its port is often taken.
    depends_on: [front, worker, announcer, heartbeat, model, tempo, prometheus, alertmanager]
    healthcheck:
      <<: *check
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  secrets:
  data:
  workspaces:
  postgres:
  tempo:
  prometheus:
  alertmanager:
  grafana:
