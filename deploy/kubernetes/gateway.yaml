apiVersion: apps/v1
kind: Deployment
metadata: {name: teamlore-gateway}
spec:
  replicas: 2
  selector:
    matchLabels: {app: teamlore-gateway}
  template:
    metadata:
      labels: {app: teamlore-gateway}
    spec:
      containers:
        - name: teamlore
          args: [serve, --host, 0.0.0.0]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          startupProbe:
            # The first to start migrates the database, and the others wait for it.
            httpGet: {path: /healthz, port: 8765}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: 8765}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: 8765}
            timeoutSeconds: 6
---
apiVersion: v1
kind: Service
metadata: {name: teamlore-gateway}
spec:
  selector: {app: teamlore-gateway}
  ports:
    - {name: http, port: 8765}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: teamlore-gateway}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: teamlore-gateway}
