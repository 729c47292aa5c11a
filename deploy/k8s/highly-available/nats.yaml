apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nats
spec:
  replicas: 3
  template:
    spec:
      # Two on one node would be lost together, and the third cannot go on alone.
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: nats}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: nats}
      containers:
        - name: nats
          args: [--config, /etc/nats/cluster.conf]
          volumeMounts:
            - {name: tls, mountPath: /etc/nats-tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: nats-tls}
