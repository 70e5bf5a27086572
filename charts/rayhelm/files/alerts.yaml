# Prometheus can load this file as it is. The chart narrows namespace=~".*" to the release's own,
# and namespace=~".+" to its operator's.
groups:
  - name: rayhelm
    rules:
      # Not for a RayService's own clusters: requests are answered while one starts or is replaced.
      - alert: RayClusterNotReady
        expr: >-
          max by (namespace, cluster) (
          label_replace(rayhelm_cluster_ready{namespace=~".*"}, "service", "$1", "cluster", "(.+)-[0-9a-f]{5}")
          unless on (namespace, service) rayhelm_service_ready{namespace=~".*"}
          ) == 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Ray cluster {{ $labels.cluster }} has been unreachable for 15 minutes.
          description: rayhelm status {{ $labels.cluster }} -n {{ $labels.namespace }} says why.
      - alert: RayHeadRestarting
        expr: >-
          sum by (namespace, cluster)
          (increase(rayhelm_head_restarts_total{namespace=~".*"}[1h])) > 1.5
        labels: {severity: warning}
        annotations:
          summary: The head of {{ $labels.cluster }} was replaced more than once in an hour.
          description: rayhelm status {{ $labels.cluster }} -n {{ $labels.namespace }} says why.
      - alert: RayPodsFailing
        expr: >-
          sum by (namespace, cluster, pod_type)
          (increase(rayhelm_failures_total{namespace=~".*", reason!="Preempted"}[30m])) > 4.5
        labels: {severity: warning}
        annotations:
          summary: Pods of type {{ $labels.pod_type }} in {{ $labels.cluster }} keep failing.
          description: rayhelm status {{ $labels.cluster }} -n {{ $labels.namespace }} says why.
      - alert: RayMinWorkersFailing
        expr: max by (namespace, cluster) (rayhelm_min_workers_failing{namespace=~".*"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Failing pods keep {{ $labels.cluster }} below its minimum of workers.
          description: rayhelm status {{ $labels.cluster }} -n {{ $labels.namespace }} says why.
      - alert: RayDemandInfeasible
        expr: >-
          max by (namespace, cluster)
          (rayhelm_waiting_demand{namespace=~".*", reason="Infeasible"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Work in {{ $labels.cluster }} asks for more than any pod type has.
          description: rayhelm status {{ $labels.cluster }} -n {{ $labels.namespace }} names it.
      - alert: RayServiceNotAnswering
        expr: max by (namespace, service) (rayhelm_service_ready{namespace=~".*"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Ray service {{ $labels.service }} has answered no request for 5 minutes.
          description: rayhelm status {{ $labels.service }} -n {{ $labels.namespace }} says why.
      - alert: RayServiceStalled
        expr: max by (namespace, service) (rayhelm_service_stalled{namespace=~".*"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The latest version of {{ $labels.service }} could not be rolled out.
          description: rayhelm status {{ $labels.service }} -n {{ $labels.namespace }} has the error.
      - alert: RayApplicationUnhealthy
        expr: >-
          max by (namespace, service, application)
          (rayhelm_application_healthy{namespace=~".*"}) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The application {{ $labels.application }} of {{ $labels.service }} is not healthy.
          description: rayhelm status {{ $labels.service }} -n {{ $labels.namespace }} has the error.
      - alert: RayServiceHeadLost
        expr: max by (namespace, service) (rayhelm_service_headless_clusters{namespace=~".*"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workers of {{ $labels.service }} serve without a head, so no replica scales or heals.
          description: rayhelm status {{ $labels.service }} -n {{ $labels.namespace }} says what the new cluster waits for.
      - alert: RayOperatorAbsent
        expr: absent(rayhelm_operator_up{namespace=~".+"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No rayhelm operator answers, so nothing scales or heals, and no other alert fires.
          description: Look at the operator's Deployment, and at whether Prometheus scrapes it.
      - alert: RayOperatorReconcileErrors
        expr: >-
          sum by (namespace, kind)
          (rate(rayhelm_reconcile_errors_total{namespace=~".*"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator keeps failing to serve a {{ $labels.kind }}.
          description: Its Ready condition and the operator's log say why.
      - alert: RayOperatorApiErrors
        expr: >-
          sum by (namespace, verb, resource, status)
          (rate(rayhelm_api_errors_total{namespace=~".*", status!~"404|409|410"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator's calls to {{ $labels.verb }} {{ $labels.resource }} keep failing.
          description: The answer is {{ $labels.status }}. The operator's log has the message.
      # A new operator knows of no earlier failure, so these two look back over the hour.
      - alert: RayJobFailed
        expr: >-
          time() - max by (namespace, cluster, job_name) (max_over_time(
          rayhelm_run_last_failure_timestamp_seconds{namespace=~".*", job_name!=""}[1h])) < 3600
        labels: {severity: warning}
        annotations:
          summary: A run of the job {{ $labels.job_name }} has failed or timed out.
          description: rayhelm jobs {{ $labels.cluster }} -n {{ $labels.namespace }} says why.
      - alert: RayRunFailed
        expr: >-
          time() - max by (namespace, cluster) (max_over_time(
          rayhelm_run_last_failure_timestamp_seconds{namespace=~".*", job_name=""}[1h])) < 3600
        labels: {severity: info}
        annotations:
          summary: A run that somebody sent to {{ $labels.cluster }} has failed or timed out.
          description: rayhelm jobs {{ $labels.cluster }} -n {{ $labels.namespace }} says why.
      - alert: RayRunQueueLong
        expr: max by (namespace, cluster) (rayhelm_runs_queued{namespace=~".*"}) > 50
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: More than 50 runs have been queued on {{ $labels.cluster }} for 30 minutes.
          description: rayhelm jobs {{ $labels.cluster }} -n {{ $labels.namespace }} says what they wait for.
      - alert: RayRunWaitingLong
        expr: max by (namespace, cluster) (rayhelm_run_longest_wait_seconds{namespace=~".*"}) > 3600
        labels: {severity: warning}
        annotations:
          summary: A run has waited for over an hour to start on {{ $labels.cluster }}.
          description: rayhelm jobs {{ $labels.cluster }} -n {{ $labels.namespace }} says what it waits for.
      - alert: RayRunsBlocked
        expr: max by (namespace, cluster) (rayhelm_runs_blocked{namespace=~".*"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Runs on {{ $labels.cluster }} hold the resources that their tasks wait for.
          description: rayhelm jobs {{ $labels.cluster }} -n {{ $labels.namespace }} names them. Stop one, or allow more workers.
