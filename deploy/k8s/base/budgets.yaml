apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nats}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: nats}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: gateway}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ingest}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: ingest}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: recall}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: recall}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gate}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: gate}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gravity-updater}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: gravity-updater}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: reflection}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: reflection}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: dream}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: dream}}}
