# One replica of everything, for a single node. It requests one core and 3 GiB.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: orbitwell
resources: [../base]
configMapGenerator:
  - name: settings
    behavior: merge
    literals: [ORBITWELL_OPEN_SPACES=16]
patches:
  - target: {labelSelector: "role in (store, gateway)"}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 100m}
  - target: {labelSelector: role=store}
    patch: |
      - {op: replace, path: /spec/volumeClaimTemplates/0/spec/resources/requests/storage, value: 2Gi}
  - target: {kind: PersistentVolumeClaim, name: backups}
    patch: |
      - {op: replace, path: /spec/resources/requests/storage, value: 10Gi}
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/maxReplicas, value: 2}
