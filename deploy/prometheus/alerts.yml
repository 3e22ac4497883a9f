groups:
  - name: brood
    rules:
      - alert: BroodNoLeader
        expr: absent(brood_leader)
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "No scheduler leads, so no message is accepted and no run advances." }
      - alert: BroodNoWorkers
        expr: max(brood_workers) == 0
        for: 1m
        labels: { severity: critical }
        annotations: { summary: "The leader hears no worker, so runs stay queued." }
      - alert: BroodLeaderFlapping
        expr: sum(increase(brood_leader_changes_total[15m])) > 4
        labels: { severity: warning }
        annotations: { summary: "The lead has changed or been reloaded five times in 15 minutes." }
      - alert: BroodLaneBacklog
        expr: histogram_quantile(0.9, sum by (lane, le) (rate(brood_queue_wait_seconds_bucket[10m]))) > 60
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Turns in the {{ $labels.lane }} lane wait over a minute." }
      - alert: BroodModelErrors
        expr: |
          sum by (model) (rate(brood_model_call_duration_seconds_count{outcome!~"ok|cancelled"}[10m]))
            / sum by (model) (rate(brood_model_call_duration_seconds_count[10m])) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "Over a quarter of the calls to {{ $labels.model }} fail." }
      - alert: BroodProviderInTrouble
        expr: max by (model) (brood_gate_state) >= 3
        for: 5m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.model }} is down, or refuses a key. brood lanes says why." }
      - alert: BroodDeliveriesGivenUp
        expr: sum(increase(brood_deliveries_total{state!="delivered"}[30m])) > 0
        labels: { severity: warning }
        annotations: { summary: "A result did not reach its webhook or chat." }
