"""An Airflow 3 DAG that trains on the cluster `demo` each day.

The workers need the rayhelm package, and a kubeconfig or a ServiceAccount with the rights in
argo-workflow.yaml.
"""

import hashlib

from airflow.sdk import dag, task

import rayhelm


@dag(schedule="@daily")
def train_daily() -> None:
    @task(retries=2)
    def train(run_id: str | None = None) -> None:
        # With the same name, a task that is tried again attaches to its run and starts no second.
        name = f"train-{hashlib.sha256(str(run_id).encode()).hexdigest()[:12]}"
        command = ["python", "-c", "print('trained')"]
        run = rayhelm.cluster("demo").submit(command, name=name, retries=1, deadline="4h")
        for line in run.stream_logs():
            print(line, end="")
        run.wait(check=True)

    train()


train_daily()
