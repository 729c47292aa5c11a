# The services that keep a projection. What they have in common is in patches/.
apiVersion: v1
kind: Service
metadata:
  name: stores
spec:
  clusterIP: None
  selector: {role: store}
  ports:
    - {name: metrics, port: 9464}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ingest
  labels: {role: store}
spec:
  selector:
    matchLabels: {app: ingest}
  template:
    metadata:
      labels: {app: ingest, role: store}
    spec:
      containers:
        - name: orbitwell
          args: [service, ingest]
          resources:
            requests: {cpu: 500m, memory: 640Mi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recall
  labels: {role: store}
spec:
  selector:
    matchLabels: {app: recall}
  template:
    metadata:
      labels: {app: recall, role: store}
    spec:
      containers:
        - name: orbitwell
          args: [service, recall]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gate
  labels: {role: store}
spec:
  selector:
    matchLabels: {app: gate}
  template:
    metadata:
      labels: {app: gate, role: store}
    spec:
      containers:
        - name: orbitwell
          args: [service, gate]
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 1Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gravity-updater
  labels: {role: store}
spec:
  selector:
    matchLabels: {app: gravity-updater}
  template:
    metadata:
      labels: {app: gravity-updater, role: store}
    spec:
      containers:
        - name: orbitwell
          args: [service, gravity-updater]
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 1Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: reflection
  labels: {role: store}
spec:
  selector:
    matchLabels: {app: reflection}
  template:
    metadata:
      labels: {app: reflection, role: store}
    spec:
      containers:
        - name: orbitwell
          args: [service, reflection]
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 1Gi}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: dream
  labels: {role: store}
spec:
  selector:
    matchLabels: {app: dream}
  template:
    metadata:
      labels: {app: dream, role: store}
    spec:
      containers:
        - name: orbitwell
          args: [service, dream]
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 1Gi}
