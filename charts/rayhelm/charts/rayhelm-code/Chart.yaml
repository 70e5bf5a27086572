# ci/generate writes this chart's files. Helm stores the main chart's own files in each
# release, which must fit in 1 MiB, and does not store a subchart's.
apiVersion: v2
name: rayhelm-code
description: The code that rayhelm's pods run on a stock Ray image
type: library
version: 0.0.0
