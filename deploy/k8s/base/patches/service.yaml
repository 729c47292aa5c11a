# For all seven services.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: any
spec:
  template:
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
        - name: orbitwell
          image: orbitwell
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: settings, optional: true}
          env:
            - name: ORBITWELL_NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: orbitwell, key: nats-password}
          ports:
            - {name: metrics, containerPort: 9464}
          # /healthz answers while a projection is being rebuilt, however long that takes. /readyz waits for it.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 90
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
