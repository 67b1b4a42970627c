# Prometheus rules. Every gateway reports the same figures from the database, hence the `max`.
groups:
  - name: teamlore
    rules:
      - alert: TeamloreUnreachable
        expr: absent(teamlore_workers)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No gateway reports metrics. They are down, or their database is.

      - alert: TeamloreNoWorkers
        expr: max(teamlore_workers) == 0 and max(teamlore_jobs{status="queued"}) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Jobs are waiting and no worker is alive.

      - alert: TeamloreLiveJobsWaiting
        expr: max by (kind) (teamlore_oldest_job_age_seconds{lane="live"}) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Live {{ $labels.kind }} jobs wait over five minutes. Run `teamlore doctor`.

      - alert: TeamloreJobsFailing
        expr: max by (kind) (delta(teamlore_jobs{status="failed"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Some {{ $labels.kind }} jobs have failed. See `teamlore jobs --status failed`.

      - alert: TeamloreLiveJobsParked
        expr: max by (kind) (teamlore_jobs{status="parked", lane="live"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Live {{ $labels.kind }} jobs are parked. `teamlore status` says why.

      - alert: TeamloreLeasesLost
        expr: max(increase(teamlore_lease_losses_total[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: Workers keep dying or freezing with jobs in hand.

      - alert: TeamloreNearCap
        expr: max by (period) (teamlore_capped_spend_usd) > 0.9 * max by (period) (teamlore_cap_usd)
        labels: {severity: warning}
        annotations:
          summary: Over 90% of this {{ $labels.period }}'s cap is spent.

      - alert: TeamloreSlowReads
        expr: >
          histogram_quantile(0.95, sum by (le) (
            rate(teamlore_operation_seconds_bucket{operation=~"get_briefing|search"}[10m])
          )) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One briefing or search in twenty takes over a second, so hooks give up on them.
