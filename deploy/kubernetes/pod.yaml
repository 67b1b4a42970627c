# What every Deployment has in common.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  selector: {}
  template:
    spec:
      automountServiceAccountToken: false
      # They would arrive as TEAMLORE_* variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
      containers:
        - name: teamlore
          image: teamlore
          envFrom:
            - secretRef: {name: teamlore}
          volumeMounts:
            - {name: home, mountPath: /var/lib/teamlore}
            - {name: tmp, mountPath: /tmp}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
