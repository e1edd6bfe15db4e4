global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

# Without an Alertmanager, the rules only show on Prometheus's own page.
# alerting:
#   alertmanagers:
#     - static_configs: [{targets: ["alertmanager:9093"]}]

# The rules and dashboards look for job="oxycline", and tell processes apart by `service`.
scrape_configs:
  - job_name: oxycline
    static_configs:
      - {targets: ["oxycline:8470"], labels: {service: oxycline}}
  - job_name: water
    metrics_path: /metrics/water
    authorization: {credentials_file: /run/secrets/reader-token}
    static_configs:
      - {targets: ["oxycline:8470"], labels: {job: oxycline, service: oxycline, endpoint: water}}
