"""Bytes of the chart's own files, and of each program's archive. Written by ci/generate."""

SIZES = {
    "chart": 270_000,
    "cleanup": 14_000,
    "jobs": 14_000,
    "operator": 206_000,
    "preflight": 84_000,
}
