# Three NATS servers over TLS and two or more replicas of every service, spread over three or more nodes.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: orbitwell
resources: [../base]
configMapGenerator:
  - name: settings
    behavior: merge
    literals:
      - ORBITWELL_NATS_URL=tls://nats-0.nats:4222,tls://nats-1.nats:4222,tls://nats-2.nats:4222
      - ORBITWELL_NATS_CA=/etc/nats-ca/ca.crt
      - ORBITWELL_NATS_REPLICAS=3
  - name: nats
    behavior: merge
    files: [cluster.conf]
patches:
  - path: nats.yaml
  - path: service.yaml
    target: {labelSelector: "role in (store, gateway)"}
  - path: restore.yaml
  - target: {labelSelector: role=store}
    patch: |
      - {op: add, path: /spec/replicas, value: 2}
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/minReplicas, value: 3}
      - {op: replace, path: /spec/maxReplicas, value: 12}
