apiVersion: apps/v1
kind: Deployment
metadata: {name: teamlore-flower}
spec:
  replicas: 1
  selector:
    matchLabels: {app: teamlore-flower}
  template:
    metadata:
      labels: {app: teamlore-flower}
    spec:
      containers:
        - name: teamlore
          args: [flower, --host, 0.0.0.0]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          readinessProbe:
            httpGet: {path: /healthcheck, port: 5555}
          livenessProbe:
            httpGet: {path: /healthcheck, port: 5555}
            initialDelaySeconds: 30
---
apiVersion: v1
kind: Service
metadata: {name: teamlore-flower}
spec:
  selector: {app: teamlore-flower}
  ports:
    - {name: http, port: 5555}
