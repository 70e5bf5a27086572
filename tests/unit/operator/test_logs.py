"""What reaches the operator's log."""

import subprocess
import sys

OVERFLOW = """
import logging, urllib3
from rayhelm.operator.runtime import logs
logs.configure("text")
pool = urllib3.HTTPConnectionPool("unused.invalid", maxsize=1)
pool._put_conn(pool._new_conn())
logging.getLogger("urllib3").warning("of another kind")
"""


def test_a_connection_beyond_the_pool_is_no_warning():
    log = subprocess.run([sys.executable, "-c", OVERFLOW], capture_output=True, text=True).stderr

    assert [line.split(" ", 1)[1] for line in log.splitlines()] == ["WARNING of another kind"]
