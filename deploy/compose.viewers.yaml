# Opens the observability profile's two pages, to this machine only. Jaeger has no login.
services:
  grafana:
    ports: ["127.0.0.1:3000:3000"]
  jaeger:
    ports: ["127.0.0.1:16686:16686"]
