"""Bytes of the chart's own files, and of each program's archive. Written by ci/generate."""

SIZES = {
    "chart": 290_000,
    "cleanup": 16_000,
    "jobs": 12_000,
    "operator": 256_000,
    "preflight": 98_000,
}
