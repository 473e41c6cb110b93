# Two steerers, of which one stands by for each job. Apply roles.yaml first. Put in your own image
# (scripts/image) and arguments, and add --apply once you have read what it would do.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: spyhop
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: spyhop}
  template:
    metadata:
      labels: {app.kubernetes.io/name: spyhop}
    spec:
      serviceAccountName: spyhop
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: spyhop
          image: spyhop
          args:
            - run
            - --on=kubernetes
            - --job=deployment/orders
            - --prometheus=http://prometheus-operated.monitoring:9090
            - --policy=keda
            - --param=lagThreshold=500
            - --max-parallelism=24
            - --rescales-per-hour=30
            - --watch-at=$(POD_IP):9464
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
          ports:
            - {name: metrics, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 20
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/spyhop}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
