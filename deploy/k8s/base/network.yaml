# Nothing passes but what the policies below this one allow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: names-only
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nats
spec:
  podSelector:
    matchLabels: {app: nats}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchExpressions: [{key: role, operator: In, values: [store, gateway, restore]}]
      ports: [{port: 4222}]
    - from: [{podSelector: {matchLabels: {app: nats}}}]
      ports: [{port: 6222}]
  egress:
    - to: [{podSelector: {matchLabels: {app: nats}}}]
      ports: [{port: 6222}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: services
spec:
  podSelector:
    matchExpressions: [{key: role, operator: In, values: [store, gateway, restore]}]
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {orbitwell-monitor: "true"}}}]
      ports: [{port: 9464}]
  egress:
    - to: [{podSelector: {matchLabels: {app: nats}}}]
      ports: [{port: 4222}]
    - to: [{namespaceSelector: {matchLabels: {orbitwell-monitor: "true"}}}]
      ports: [{port: 4317}, {port: 4318}]
    # Model providers and the model hub. One on a private network needs a policy of its own.
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: {app: gateway}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector: {matchLabels: {orbitwell-client: "true"}}
        - podSelector: {matchLabels: {role: job}}
      ports: [{port: 7878}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: jobs
spec:
  podSelector:
    matchLabels: {role: job}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app: gateway}}}]
      ports: [{port: 7878}]
