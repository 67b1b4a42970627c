# Needs KEDA. It counts the ledger, since Redis holds only the next few jobs of each queue.
# Parked jobs do not count: more workers would not help them.
# Each query counts the queues that its deployment's workers have announced. A worker's name ends
# in its pod's, which holds the deployment's.
# KEDA connects from its own namespace, so the URL needs a full host name, after postgresql://.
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
          WHERE status IN ('queued', 'running') AND run_at <= now()
          AND kind || '.' || lane IN (
            SELECT json_array_elements_text(queues) FROM workers WHERE name LIKE '%@%teamlore-worker-%'
          )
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
          WHERE status IN ('queued', 'running') AND run_at <= now()
          AND kind || '.' || lane IN (
            SELECT json_array_elements_text(queues) FROM workers WHERE name LIKE '%@%teamlore-embedder-%'
          )
