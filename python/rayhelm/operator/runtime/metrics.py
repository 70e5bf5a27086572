"""The metrics of the runtime itself."""

from prometheus_client import Counter, Gauge, Histogram

from rayhelm.clients.kube import ApiError

UP = Gauge("rayhelm_operator_up", "1 while an operator runs, leading or standing by.")
RECONCILES = Counter("rayhelm_reconciles", "Reconciles.", ("kind",))
RECONCILE_ERRORS = Counter("rayhelm_reconcile_errors", "Reconciles that failed.", ("kind",))
RECONCILE_SECONDS = Histogram(
    "rayhelm_reconcile_seconds",
    "Duration of a reconcile.",
    ("kind",),
    buckets=(0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30),
)
API_ERRORS = Counter(
    "rayhelm_api_errors", "Failed calls to the API server.", ("verb", "resource", "status")
)


def count_api_error(error: ApiError) -> None:
    API_ERRORS.labels(error.verb, error.resource, error.status).inc()
