"""The scale-from-zero case at test size, and the check that every supported Ray must pass."""

from support.pods import name_of
from support.release import CASES

VALUES = [
    CASES / "scale-from-zero.values.yaml",
    {
        "idleTimeoutMinutes": 0.05,
        "podTypes": {
            "rayHeadType": {"nodeSelector": None},
            "rayWorkerType": {"CPU": None, "memory": "1Gi", "maxWorkers": 2, "nodeSelector": None},
        },
    },
]

# The tasks wait for each other, so one worker cannot run both.
TWO_TASKS_AT_ONCE = """
@ray.remote(num_cpus=0, resources={"node:__internal_head__": 0.01})
class Meeting:
    present = set()

    def attend(self, number):
        self.present.add(number)
        return len(self.present)

@ray.remote
def square(number, meeting):
    # Unlike ray.get, a future does not lend the task's CPU to another task.
    while meeting.attend.remote(number).future().result() < 2:
        time.sleep(0.2)
    return number * number, socket.gethostname()

meeting = Meeting.remote()
result = ray.get([square.remote(number, meeting) for number in (7, 12)])
"""


def check_growth_from_zero_and_back(cluster):
    assert cluster.workers() == []

    answers = cluster.run(TWO_TASKS_AT_ONCE)

    assert [square for square, _ in answers] == [49, 144]
    cluster.wait_workers(0)
    made = cluster.namespace.history.created(cluster.name, role="worker")
    assert sorted(host for _, host in answers) == sorted(map(name_of, made))
