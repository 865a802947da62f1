# On the head node: prometheus --config.file=dashboards/prometheus.yml --web.listen-address=127.0.0.1:9090
global:
  scrape_interval: 10s # As often as Ray updates its metrics.

scrape_configs:
  - job_name: ray
    file_sd_configs:
      # The head keeps a list of its nodes' metrics ports.
      - refresh_interval: 10s
        files:
          - /tmp/ray/prom_metrics_service_discovery.json # `ray start` and `ray up`
          - ../runs/cluster/targets.json # cluster/local.py; the path starts at this file
