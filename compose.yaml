# Two pods behind TLS, with their servers and their monitoring. `deploy/new-env HOST OWNER` writes the .env that it needs.
name: meridian

x-meridian: &meridian
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings
  DATABASE_URL: postgres://meridian:${DATABASE_PASSWORD:?run deploy/new-env}@postgres:5432/meridian
  REDIS_URL: redis://:${BUS_PASSWORD:?run deploy/new-env}@dragonfly:6379
  MERIDIAN_SECRET: ${MERIDIAN_SECRET:?run deploy/new-env}
  MERIDIAN_S3_ENDPOINT: http://s3:7070
  MERIDIAN_S3_BUCKET: meridian
  AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run deploy/new-env}
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run deploy/new-env}
  MERIDIAN_TRUSTED_PROXIES: &proxy-address 172.30.74.2
  MERIDIAN_METRICS_PORT: "9464"
  MERIDIAN_MEMORY_MB: ${POD_MEMORY_MB:-1024}
  MERIDIAN_CEILINGS: ${MERIDIAN_CEILINGS:-}

x-pod: &pod
  <<: *meridian
  command: [serve]
  environment: *settings
  restart: unless-stopped
  stop_grace_period: 30s
  ulimits: { nofile: 524288 }
  # Copies of git packs, and uploads on their way in. Neither need be kept.
  volumes: [/var/lib/meridian, /tmp]
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:7447/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    start_period: 30s
  depends_on:
    community: { condition: service_completed_successfully }
    dragonfly: { condition: service_started }
    s3: { condition: service_started }

services:
  pod-1: *pod
  pod-2: *pod

  # The only Meridian process that has the admin's password.
  migrate:
    <<: *meridian
    command: [db, init]
    environment:
      <<: *settings
      MERIDIAN_ADMIN_DATABASE_URL: postgres://postgres:${POSTGRES_PASSWORD:?run deploy/new-env}@postgres:5432/postgres
    depends_on:
      postgres: { condition: service_healthy }

  community:
    <<: *meridian
    entrypoint: [sh, -ec]
    command:
      - meridian community show "$$1" >/dev/null 2>&1 || meridian community create "$$1" --owner "$$2" --mode "$$3"
      - community
      - ${RELAY_HOST:?run deploy/new-env}
      - ${RELAY_OWNER:?run deploy/new-env}
      - ${RELAY_MODE:-members}
    environment: *settings
    depends_on:
      migrate: { condition: service_completed_successfully }

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=200, -c, shared_buffers=512MB, -c, max_wal_size=4GB]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/new-env}
    restart: unless-stopped
    shm_size: 256m
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new volume listens on the socket alone.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, postgres]
      interval: 5s
      start_period: 2m

  dragonfly:
    image: docker.dragonflydb.io/dragonflydb/dragonfly:v1.38.1
    # It holds nothing that must be kept, so it writes no snapshots.
    # Without a send timeout, one frozen pod would block every other's messages.
    command: [dragonfly, --logtostderr, --dbfilename=, --proactor_threads=2, --maxmemory=512mb, --send_timeout=5]
    environment:
      DFLY_requirepass: ${BUS_PASSWORD:?run deploy/new-env}
    restart: unless-stopped
    ulimits: { memlock: -1 }

  s3:
    image: versity/versitygw:v1.8.0
    command: [--quiet, posix, /data]
    environment:
      ROOT_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run deploy/new-env}
      ROOT_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run deploy/new-env}
    restart: unless-stopped
    # A folder in /data is a bucket.
    volumes: ["objects:/data/meridian"]

  proxy:
    image: caddy:2
    environment:
      RELAY_HOSTS: ${RELAY_HOST:?run deploy/new-env} ${MORE_HOSTS:-}
      RELAY_PODS: pod-1:7447 pod-2:7447
    restart: unless-stopped
    ulimits: { nofile: 524288 }
    ports: ["80:80", "443:443", "443:443/udp"]
    volumes: ["./deploy/Caddyfile:/etc/caddy/Caddyfile:ro", "certificates:/data"]
    networks:
      default: { ipv4_address: *proxy-address }

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./deploy/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.2.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/new-env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/meridian.json
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/prometheus.yaml:ro
      - ./helm/files/dashboard.json:/etc/grafana/meridian.json:ro
      - grafana:/var/lib/grafana

networks:
  default:
    ipam:
      # The proxy's address is outside the range that is handed out, so no other container is trusted by chance.
      config: [{ subnet: 172.30.74.0/24, ip_range: 172.30.74.128/25 }]

volumes:
  postgres:
  objects:
  certificates:
  prometheus:
  grafana:
