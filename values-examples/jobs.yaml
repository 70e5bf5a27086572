# A job that runs once, and one that runs every night. Workers exist only while a job needs them.
podTypes:
  cpu: {CPU: 4, memory: 16Gi, maxWorkers: 20}
jobs:
  squares:
    entrypoint: python squares.py 100
    files:
      squares.py: |
        import sys

        import ray

        square = ray.remote(lambda n: n * n)
        print(sum(ray.get([square.remote(n) for n in range(int(sys.argv[1]))])))
  nightly:
    entrypoint: python -m team.train --epochs 3
    runtimeEnv:
      env_vars: {DATA: s3://team/data}
    entrypointResources: {CPU: 1, memory: 2Gi}
    schedule: "0 2 * * *"
    timeZone: Europe/Berlin
    retries: 2
    timeoutMinutes: 240
    # It leaves the queue before the runs that people start by hand.
    priority: 10
