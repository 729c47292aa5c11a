# For compose. Each name resolves to every replica of its service, and each serves ORBITWELL_METRICS_PORT=9464.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: orbitwell
    dns_sd_configs:
      - names: [gateway, ingest, recall, gate, gravity-updater, reflection, dream]
        type: A
        port: 9464
        refresh_interval: 15s
