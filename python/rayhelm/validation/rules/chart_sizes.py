"""Bytes of the chart's own files, and of each program's archive. Written by ci/generate."""

SIZES = {
    "chart": 260_000,
    "cleanup": 12_000,
    "jobs": 12_000,
    "operator": 182_000,
    "preflight": 80_000,
}
