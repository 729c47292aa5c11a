apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app: gateway}
  ports:
    - {name: http, port: 7878}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gateway
  labels: {role: gateway}
spec:
  serviceName: gateway
  podManagementPolicy: Parallel
  # Chats that wait out an outage are on the volume and nowhere else, so it outlasts its pod.
  persistentVolumeClaimRetentionPolicy: {whenScaled: Retain, whenDeleted: Retain}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 2Gi}
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway, role: gateway}
    spec:
      containers:
        - name: orbitwell
          args: [service, gateway]
          env:
            - name: ORBITWELL_TOKEN
              valueFrom:
                secretKeyRef: {name: orbitwell, key: token}
          ports:
            - {name: http, containerPort: 7878}
          # New connections keep coming for a moment after the pod is told to stop.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: gateway
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: gateway}
  minReplicas: 1
  maxReplicas: 4
  # An outage lowers the load, and a pod that is taken away then cannot deliver what waits on its volume.
  behavior:
    scaleDown: {stabilizationWindowSeconds: 3600}
  metrics:
    # One process uses one core at most, so the target is a part of a core and not of the request.
    - type: Resource
      resource:
        name: cpu
        target: {type: AverageValue, averageValue: 600m}
