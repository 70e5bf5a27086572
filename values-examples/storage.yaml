# Whole logs and large working directories go to a bucket, and outlive the head and the cluster.
image: rayproject/ray:2.61.0-py311
storage: {url: s3://team/rayhelm}          # or {claim: ray-logs}
serviceAccountName: ray-storage            # yours, bound to a role that may use the bucket
sleepAfterMinutes: 15
podTypes:
  cpu: {CPU: 4, memory: 16Gi, maxWorkers: 20}
