apiVersion: batch/v1
kind: CronJob
metadata:
  name: restore
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
            - name: orbitwell
              volumeMounts:
                - {name: nats-ca, mountPath: /etc/nats-ca, readOnly: true}
          volumes:
            - name: nats-ca
              secret:
                secretName: nats-tls
                items: [{key: ca.crt, path: ca.crt}]
