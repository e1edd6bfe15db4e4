apiVersion: 1
providers:
  - name: Oxycline
    folder: Oxycline
    type: file
    options: {path: /etc/grafana/dashboards}
