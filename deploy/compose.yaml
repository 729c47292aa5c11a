# One replica of each service, with NATS, Qdrant and OpenSearch. docs/deploy.md says how to start it.
name: orbitwell

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-settings: &settings
  ORBITWELL_NATS_URL: nats://nats:4222
  ORBITWELL_NATS_USER: orbitwell
  ORBITWELL_NATS_PASSWORD: ${NATS_PASSWORD:?is not set. See docs/deploy.md}
  OTEL_EXPORTER_OTLP_ENDPOINT: ${TRACES_URL:-}

# The image has the health check. A fixed host name lets a new container take its lease back at once.
x-service: &service
  <<: *confined
  image: orbitwell:0.1.0
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  stop_grace_period: 30s
  environment: *settings
  env_file:
    - {path: orbitwell.env, required: false}
  networks: [default, broker]
  depends_on:
    nats: {condition: service_healthy}

services:
  gateway:
    <<: *service
    build: ..
    pull_policy: build
    command: [service, gateway]
    hostname: gateway
    environment:
      <<: *settings
      ORBITWELL_TOKEN: ${ORBITWELL_TOKEN:?is not set. See docs/deploy.md}
    ports: ["${PUBLISH:-127.0.0.1:7878}:7878"]
    # Chats that wait out an outage are here and nowhere else.
    volumes: ["gateway:/data"]

  ingest:
    <<: *service
    command: [service, ingest]
    hostname: ingest
    volumes: ["ingest:/data"]

  recall:
    <<: *service
    command: [service, recall]
    hostname: recall
    environment:
      <<: *settings
      ORBITWELL_QDRANT_URL: http://qdrant:6333
      ORBITWELL_QDRANT_KEY: ${QDRANT_KEY:?is not set. See docs/deploy.md}
      ORBITWELL_OPENSEARCH_URL: http://opensearch:9200
    networks: [default, broker, indexes]
    depends_on:
      nats: {condition: service_healthy}
      qdrant: {condition: service_healthy}
      opensearch: {condition: service_healthy}
    volumes: ["recall:/data"]

  gate:
    <<: *service
    command: [service, gate]
    hostname: gate
    volumes: ["gate:/data"]

  gravity-updater:
    <<: *service
    command: [service, gravity-updater]
    hostname: gravity-updater
    volumes: ["gravity-updater:/data"]

  reflection:
    <<: *service
    command: [service, reflection]
    hostname: reflection
    volumes: ["reflection:/data"]

  dream:
    <<: *service
    command: [service, dream]
    hostname: dream
    volumes: ["dream:/data"]

  # Its volume holds the log. Every other volume but the gateway's can be rebuilt from that one.
  nats:
    <<: *confined
    image: nats:2.15.1-alpine
    command: [nats-server, --config, /etc/nats/nats.conf, --store_dir, /data, --http_port, "8222"]
    read_only: true
    environment:
      # NATS parses the value, and without the quotes would take one that starts with a digit for a number.
      NATS_PASSWORD: '"${NATS_PASSWORD:?is not set. See docs/deploy.md}"'
    networks: [broker]
    volumes: ["log:/data", "./k8s/base/nats.conf:/etc/nats/nats.conf:ro"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s
      start_period: 2m

  qdrant:
    <<: *confined
    image: qdrant/qdrant:v1.19.1-unprivileged
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_KEY:?is not set. See docs/deploy.md}
      QDRANT__TELEMETRY_DISABLED: "true"
    networks: [indexes]
    volumes: ["qdrant:/qdrant/storage"]
    healthcheck:
      # The image has no HTTP client.
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/6333; printf 'GET /readyz HTTP/1.0\\r\\n\\r\\n' >&3; grep -q ' 200 ' <&3"]
      interval: 5s
      start_period: 2m

  # Its security plugin would start with certificates whose keys are public. Only recall shares a network with it.
  opensearch:
    <<: *confined
    image: opensearchproject/opensearch:3.5.0
    environment:
      discovery.type: single-node
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms512m -Xmx512m
    ulimits:
      nofile: 65536
    networks: [indexes]
    volumes: ["opensearch:/usr/share/opensearch/data"]
    healthcheck:
      test: [CMD, curl, -sf, "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow&timeout=3s"]
      interval: 5s
      start_period: 3m

  collector:
    <<: *confined
    profiles: [observability]
    image: otel/opentelemetry-collector:0.149.0
    command: [--config, /etc/collector.yaml]
    read_only: true
    volumes: ["./collector.yaml:/etc/collector.yaml:ro"]

  jaeger:
    <<: *confined
    profiles: [observability]
    image: jaegertracing/jaeger:2.19.0

  prometheus:
    <<: *confined
    profiles: [observability]
    image: prom/prometheus:v3.5.2
    volumes: ["prometheus:/prometheus", "./prometheus:/etc/prometheus:ro"]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"]

  grafana:
    <<: *confined
    profiles: [observability]
    image: grafana/grafana:12.3.3
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?is not set. See docs/deploy.md}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - grafana:/var/lib/grafana
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

networks:
  broker: {internal: true}
  indexes: {internal: true}

volumes:
  log:
  gateway:
  ingest:
  recall:
  gate:
  gravity-updater:
  reflection:
  dream:
  qdrant:
  opensearch:
  prometheus:
  grafana:
