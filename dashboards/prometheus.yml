# On the head node: prometheus --config.file=dashboards/prometheus.yml --web.listen-address=127.0.0.1:9090
# Paths start at this file. cluster/local.py links both; docs/clusters.md has the links for other clusters.
global:
  scrape_interval: 10s # As often as Ray updates its metrics.

scrape_configs:
  - job_name: ray
    authorization:
      credentials_file: ../runs/cluster/token # Ray's metrics demand the cluster's token too.
    file_sd_configs:
      - files: [../runs/cluster/targets.json] # The head's list of its nodes' metrics ports.
        refresh_interval: 10s
