apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 50Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
spec:
  schedule: "17 3 * * *"
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {role: job}
        spec:
          containers:
            - name: orbitwell
              args: [backup, /backups, --keep, "7"]
              env:
                - {name: ORBITWELL_URL, value: "http://gateway:7878"}
                - name: ORBITWELL_TOKEN
                  valueFrom:
                    secretKeyRef: {name: orbitwell, key: token}
              volumeMounts:
                - {name: backups, mountPath: /backups}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: backups}
---
# Never scheduled. Run it with: kubectl -n orbitwell create job --from=cronjob/replay NAME
apiVersion: batch/v1
kind: CronJob
metadata:
  name: replay
spec:
  schedule: "@yearly"
  suspend: true
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {role: job}
        spec:
          containers:
            - name: orbitwell
              args:
                - replay
                - --only=ingest
                - --only=recall
                - --only=gate
                - --only=gravity-updater
                - --only=reflection
                - --only=dream
              env:
                - {name: ORBITWELL_URL, value: "http://gateway:7878"}
                - name: ORBITWELL_TOKEN
                  valueFrom:
                    secretKeyRef: {name: orbitwell, key: token}
---
# Never scheduled. It fills an empty log from the newest backup, or the one that the secret `settings` names as BACKUP.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: restore
spec:
  schedule: "@yearly"
  suspend: true
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {role: restore}
        spec:
          containers:
            - name: orbitwell
              workingDir: /backups
              command: [sh, -c, 'for newest in ./backup-*; do :; done; exec orbitwell restore "${BACKUP:-$newest}"']
              envFrom:
                - configMapRef: {name: settings}
                - secretRef: {name: settings, optional: true}
              env:
                - name: ORBITWELL_NATS_PASSWORD
                  valueFrom:
                    secretKeyRef: {name: orbitwell, key: nats-password}
              volumeMounts:
                - {name: backups, mountPath: /backups, readOnly: true}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: backups}
