"""What ci/demo runs in a client pod: count primes on whatever workers Ray gives it."""

import socket
import time

import ray


@ray.remote
def count_primes(below: int) -> tuple[int, int, str]:
    count = sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, below))
    time.sleep(3)  # Stands for longer work, so that every new worker gets some.
    return below, count, socket.gethostname()


# The address and the token come from the pod's environment.
for attempts_left in (2, 1, 0):
    try:
        ray.init(logging_level="error")
        break
    except ConnectionError:  # A head that has only just become ready sometimes refuses.
        if not attempts_left:
            raise
        time.sleep(2)

print("submitting 9 tasks")
waiting = [count_primes.remote(1000 * n) for n in range(1, 10)]
while waiting:
    (done,), waiting = ray.wait(waiting)
    print("primes below {}: {}, counted on {}".format(*ray.get(done)))
