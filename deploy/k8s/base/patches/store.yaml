# For the six services that keep a projection.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: any
spec:
  serviceName: stores
  podManagementPolicy: Parallel
  # A volume that no pod uses would keep what is erased later. The log rebuilds it.
  persistentVolumeClaimRetentionPolicy: {whenScaled: Delete, whenDeleted: Delete}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
