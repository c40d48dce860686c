# Scrapes one box. The alert rules expect the job's name.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: smr-edge
    scrape_interval: 15s
    scheme: https
    tls_config: {ca_file: box.crt}
    authorization: {credentials_file: smr-edge.token}
    static_configs:
      - targets: ["box:8160"]
