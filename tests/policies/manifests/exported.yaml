# As `kubectl get deployment,scaledobject,hpa -o yaml` prints them.
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: events, namespace: shop}
  spec:
    replicas: 3
    template:
      spec:
        containers:
        - name: main
          resources: {requests: {cpu: 400m, memory: 1Gi}}
        - name: proxy
          resources: {limits: {cpu: 100m}}
  status: {replicas: 3}
- apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata:
    name: events
    annotations:
      autoscaling.keda.sh/paused-replicas: "2"
  spec:
    scaleTargetRef: {name: events}
    minReplicaCount: 1
    fallback: {failureThreshold: 3, replicas: 6}
    advanced:
      scalingModifiers: {formula: a + b, target: "2"}
    triggers:
    - type: cpu
      metricType: Utilization
      metadata: {value: "50"}
    - type: cron
      metadata:
        timezone: Europe/Oslo
        start: 10 0 * * mon-fri
        end: 15 0 * * *
        desiredReplicas: "20"
    - type: prometheus
      metadata:
        serverAddress: http://prometheus:9090
        query: sum(rate(http_requests_total[2m]))
        threshold: "10"
    - type: rabbitmq
      metadata: {queueName: events}
  status: {hpaName: keda-hpa-events}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata:
    name: keda-hpa-events
    labels: {app.kubernetes.io/managed-by: keda-operator}
  spec:
    scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: events}
    maxReplicas: 100
