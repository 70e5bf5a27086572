"""Bytes of the chart's own files, and of each program's archive. Written by ci/generate."""

SIZES = {
    "chart": 260_000,
    "cleanup": 14_000,
    "jobs": 12_000,
    "operator": 198_000,
    "preflight": 82_000,
}
