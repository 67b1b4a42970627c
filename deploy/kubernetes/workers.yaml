apiVersion: apps/v1
kind: Deployment
metadata: {name: teamlore-worker}
spec:
  selector:
    matchLabels: {app: teamlore-worker}
  template:
    metadata:
      labels: {app: teamlore-worker}
    spec:
      terminationGracePeriodSeconds: 150
      containers:
        - name: teamlore
          args: [worker, --queues, io, --concurrency, "8"]
          resources:
            requests: {cpu: 250m, memory: 512Mi}
          startupProbe:
            exec:
              command: [test, -e, /var/lib/teamlore/worker.alive]
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            exec:
              command: [sh, -c, "find /var/lib/teamlore/worker.alive -mmin -2 | grep -q ."]
            periodSeconds: 30
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: teamlore-embedder}
spec:
  selector:
    matchLabels: {app: teamlore-embedder}
  template:
    metadata:
      labels: {app: teamlore-embedder}
    spec:
      terminationGracePeriodSeconds: 150
      containers:
        - name: teamlore
          args: [worker, --queues, cpu, --concurrency, "2"]
          resources:
            requests: {cpu: "1", memory: 512Mi}
          startupProbe:
            exec:
              command: [test, -e, /var/lib/teamlore/worker.alive]
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            exec:
              command: [sh, -c, "find /var/lib/teamlore/worker.alive -mmin -2 | grep -q ."]
            periodSeconds: 30
