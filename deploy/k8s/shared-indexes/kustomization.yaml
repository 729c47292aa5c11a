# Has recall use a Qdrant and an OpenSearch that you run. The secret `indexes` holds their addresses and credentials.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [network.yaml]
patches:
  - path: recall.yaml
