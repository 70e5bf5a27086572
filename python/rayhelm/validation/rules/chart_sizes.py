"""Bytes of the chart's own files, and of each program's archive. Written by ci/generate."""

SIZES = {
    "chart": 300_000,
    "cleanup": 16_000,
    "jobs": 12_000,
    "operator": 264_000,
    "preflight": 102_000,
}
