# For all seven services.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: any
spec:
  template:
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          labelSelector:
            matchLabels: {app.kubernetes.io/name: orbitwell}
          matchLabelKeys: [app]
      containers:
        - name: orbitwell
          volumeMounts:
            - {name: nats-ca, mountPath: /etc/nats-ca, readOnly: true}
      volumes:
        - name: nats-ca
          secret:
            secretName: nats-tls
            items: [{key: ca.crt, path: ca.crt}]
