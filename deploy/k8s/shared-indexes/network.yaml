apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: indexes
  namespace: orbitwell
spec:
  podSelector:
    matchLabels: {app: recall}
  policyTypes: [Egress]
  egress:
    - ports: [{port: 6333}, {port: 9200}]
