# Needs KEDA. It counts the ledger, since Redis holds only the next few jobs of each queue.
# Parked jobs do not count: more workers would not help them.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: teamlore-worker}
spec:
  scaleTargetRef: {name: teamlore-worker}
  # Never none: workers also reclaim leases and submit periodic work.
  minReplicaCount: 1
  maxReplicaCount: 8
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: TEAMLORE_DATABASE_URL
        targetQueryValue: "16"
        query: >-
          SELECT count(*) FROM jobs
          WHERE status IN ('queued', 'running') AND run_at <= now() AND kind <> 'embed'
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: teamlore-embedder}
spec:
  scaleTargetRef: {name: teamlore-embedder}
  # Never none: workers also reclaim leases and submit periodic work.
  minReplicaCount: 1
  maxReplicaCount: 4
  triggers:
    - type: postgresql
      metadata:
        connectionFromEnv: TEAMLORE_DATABASE_URL
        targetQueryValue: "2"
        query: >-
          SELECT count(*) FROM jobs
          WHERE status IN ('queued', 'running') AND run_at <= now() AND kind = 'embed'
