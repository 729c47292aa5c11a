apiVersion: 1
providers:
  - name: orbitwell
    folder: Orbitwell
    type: file
    options:
      path: /etc/grafana/dashboards
