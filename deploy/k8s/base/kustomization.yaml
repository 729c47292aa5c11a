apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: orbitwell
labels:
  - pairs: {app.kubernetes.io/name: orbitwell}
    includeTemplates: true
resources:
  - namespace.yaml
  - nats.yaml
  - stores.yaml
  - gateway.yaml
  - jobs.yaml
  - budgets.yaml
  - network.yaml
configMapGenerator:
  - name: settings
    literals:
      - ORBITWELL_NATS_URL=nats://nats-0.nats:4222
      - ORBITWELL_NATS_USER=orbitwell
      - ORBITWELL_ALLOWED_HOSTS=gateway,gateway.orbitwell,gateway.orbitwell.svc,gateway.orbitwell.svc.cluster.local
  - name: nats
    files: [nats.conf]
patches:
  - path: patches/service.yaml
    target: {labelSelector: "role in (store, gateway)"}
  - path: patches/store.yaml
    target: {labelSelector: role=store}
  - path: patches/job.yaml
    target: {kind: CronJob}
images:
  - {name: orbitwell, newTag: 0.1.0}
