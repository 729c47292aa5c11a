apiVersion: v1
kind: Service
metadata:
  name: nats
spec:
  clusterIP: None
  # The servers of a cluster must find each other before any of them is ready.
  publishNotReadyAddresses: true
  selector: {app: nats}
  ports:
    - {name: clients, port: 4222}
    - {name: routes, port: 6222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  serviceName: nats
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: nats}
  template:
    metadata:
      labels: {app: nats}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nats
          image: nats:2.15.1-alpine
          command: [nats-server, --store_dir, /data, --http_port, "8222", --name, $(POD)]
          args: [--config, /etc/nats/nats.conf]
          env:
            - name: POD
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: PASSWORD
              valueFrom:
                secretKeyRef: {name: orbitwell, key: nats-password}
            # NATS parses the value, and without the quotes would take one that starts with a digit for a number.
            - {name: NATS_PASSWORD, value: '"$(PASSWORD)"'}
            - {name: GOMEMLIMIT, value: 800MiB}
          ports:
            - {name: clients, containerPort: 4222}
            - {name: routes, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # This one passes once its streams have caught up, so that a rollout never has two servers behind.
          startupProbe:
            httpGet: {path: /healthz, port: monitor}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          readinessProbe:
            httpGet: {path: "/healthz?js-server-only=true", port: monitor}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: log, mountPath: /data}
            - {name: config, mountPath: /etc/nats, readOnly: true}
      volumes:
        - name: config
          configMap: {name: nats}
  volumeClaimTemplates:
    - metadata: {name: log}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
