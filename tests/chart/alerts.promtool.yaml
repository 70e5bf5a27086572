rule_files: [rules.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'rayhelm_cluster_ready{namespace="ml",cluster="bad"}', values: 0x30}
      - {series: 'rayhelm_head_restarts_total{namespace="ml",cluster="bad"}', values: 0x9 1x9 2x10}
      - {series: 'rayhelm_failures_total{namespace="ml",cluster="bad",pod_type="gpu",reason="Crashed"}', values: 0+1x30}
      - {series: 'rayhelm_waiting_demand{namespace="ml",cluster="bad",reason="Infeasible"}', values: 1x30}
      - {series: 'rayhelm_api_errors_total{namespace="ml",verb="create",resource="pods",status="403"}', values: 0+1x30}
      - {series: 'rayhelm_min_workers_failing{namespace="ml",cluster="bad"}', values: 1x30}
      - {series: 'rayhelm_reconcile_errors_total{namespace="ml",kind="RayCluster"}', values: 0+1x30}
      - {series: 'rayhelm_operator_up{namespace="ml"}', values: 1x30}
      - {series: 'rayhelm_min_workers_failing{namespace="ml",cluster="fine"}', values: 0x25 1x4}
      # A slow start, one restart, one failure, work that waits its turn, and lost races.
      - {series: 'rayhelm_cluster_ready{namespace="ml",cluster="fine"}', values: 1x20 0x10}
      - {series: 'rayhelm_head_restarts_total{namespace="ml",cluster="fine"}', values: 0x19 1x10}
      - {series: 'rayhelm_failures_total{namespace="ml",cluster="fine",pod_type="gpu",reason="Crashed"}', values: 0x19 1x10}
      - {series: 'rayhelm_waiting_demand{namespace="ml",cluster="fine",reason="Held"}', values: 500x30}
      - {series: 'rayhelm_api_errors_total{namespace="ml",verb="update",resource="leases",status="409"}', values: 0+1x30}
      # Another release's concern.
      - {series: 'rayhelm_cluster_ready{namespace="other",cluster="bad"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, cluster, status) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RayClusterNotReady",cluster="bad"}', value: 1}
          - {labels: '{alertname="RayHeadRestarting",cluster="bad"}', value: 1}
          - {labels: '{alertname="RayPodsFailing",cluster="bad"}', value: 1}
          - {labels: '{alertname="RayDemandInfeasible",cluster="bad"}', value: 1}
          - {labels: '{alertname="RayOperatorApiErrors",status="403"}', value: 1}
          - {labels: '{alertname="RayMinWorkersFailing",cluster="bad"}', value: 1}
          - {labels: '{alertname="RayOperatorReconcileErrors"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'rayhelm_service_ready{namespace="ml",service="bad"}', values: 0x30}
      - {series: 'rayhelm_service_stalled{namespace="ml",service="bad"}', values: 1x30}
      - {series: 'rayhelm_application_healthy{namespace="ml",service="bad",application="a"}', values: 0x30}
      - {series: 'rayhelm_service_headless_clusters{namespace="ml",service="bad"}', values: 1x30}
      - {series: 'rayhelm_operator_up{namespace="ml"}', values: 1x30}
      # Short faults, and a new cluster that is slow to start while the old one serves.
      - {series: 'rayhelm_service_ready{namespace="ml",service="fine"}', values: 1x26 0x3}
      - {series: 'rayhelm_service_stalled{namespace="ml",service="fine"}', values: 0x30}
      - {series: 'rayhelm_application_healthy{namespace="ml",service="fine",application="a"}', values: 1x24 0x5}
      - {series: 'rayhelm_service_headless_clusters{namespace="ml",service="fine"}', values: 0x24 1x5}
      - {series: 'rayhelm_cluster_ready{namespace="ml",cluster="fine-0a1b2"}', values: 0x30}
      # It is named like a service's cluster, but there is no such service.
      - {series: 'rayhelm_cluster_ready{namespace="ml",cluster="team-12345"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, service, cluster) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RayServiceNotAnswering",service="bad"}', value: 1}
          - {labels: '{alertname="RayServiceStalled",service="bad"}', value: 1}
          - {labels: '{alertname="RayApplicationUnhealthy",service="bad"}', value: 1}
          - {labels: '{alertname="RayServiceHeadLost",service="bad"}', value: 1}
          - {labels: '{alertname="RayClusterNotReady",cluster="team-12345"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'rayhelm_operator_up{namespace="ml"}', values: 1x5 stale}
      - {series: 'rayhelm_operator_up{namespace="other"}', values: 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="RayOperatorAbsent"}', value: 1}
  - interval: 1m
    input_series:
      - {series: 'rayhelm_run_last_failure_timestamp_seconds{namespace="ml",cluster="a",job_name="new"}', values: _x80 4800x10}
      - {series: 'rayhelm_run_last_failure_timestamp_seconds{namespace="ml",cluster="a",job_name=""}', values: _x80 4800x10}
      # The operator was replaced after this one.
      - {series: 'rayhelm_run_last_failure_timestamp_seconds{namespace="ml",cluster="a",job_name="forgotten"}', values: _x40 2400x2 stale}
      # One that failed just over an hour ago, and another release's concern.
      - {series: 'rayhelm_run_last_failure_timestamp_seconds{namespace="ml",cluster="a",job_name="old"}', values: _x29 1740x61}
      - {series: 'rayhelm_run_last_failure_timestamp_seconds{namespace="other",cluster="a",job_name="theirs"}', values: _x80 4800x10}
      - {series: 'rayhelm_runs_queued{namespace="ml",cluster="bad"}', values: 51x90}
      - {series: 'rayhelm_run_longest_wait_seconds{namespace="ml",cluster="bad"}', values: 0+60x90}
      - {series: 'rayhelm_runs_blocked{namespace="ml",cluster="bad"}', values: 3x90}
      # A burst of runs, a wait of half an hour, and a short block.
      - {series: 'rayhelm_runs_queued{namespace="ml",cluster="fine"}', values: 0x69 200x20}
      - {series: 'rayhelm_run_longest_wait_seconds{namespace="ml",cluster="fine"}', values: 0x59 0+60x30}
      - {series: 'rayhelm_runs_blocked{namespace="ml",cluster="fine"}', values: 0x85 2x4}
    promql_expr_test:
      - expr: count by (alertname, cluster, job_name) (ALERTS{alertstate="firing",cluster!=""})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="RayJobFailed",cluster="a",job_name="new"}', value: 1}
          - {labels: '{alertname="RayJobFailed",cluster="a",job_name="forgotten"}', value: 1}
          - {labels: '{alertname="RayRunFailed",cluster="a"}', value: 1}
          - {labels: '{alertname="RayRunQueueLong",cluster="bad"}', value: 1}
          - {labels: '{alertname="RayRunWaitingLong",cluster="bad"}', value: 1}
          - {labels: '{alertname="RayRunsBlocked",cluster="bad"}', value: 1}
