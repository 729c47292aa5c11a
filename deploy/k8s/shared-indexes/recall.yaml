apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recall
  namespace: orbitwell
spec:
  template:
    spec:
      containers:
        - name: orbitwell
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: settings, optional: true}
            - secretRef: {name: indexes}
          volumeMounts:
            - {name: indexes-ca, mountPath: /etc/indexes-ca, readOnly: true}
      volumes:
        - name: indexes-ca
          configMap: {name: indexes-ca, optional: true}
