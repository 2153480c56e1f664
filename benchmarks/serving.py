"""Servers side by side, and what a fault costs, against fake servers on loopback.

Run with ``python -m benchmarks.serving``.
"""

import tempfile
import time
import warnings
from contextlib import ExitStack

import numpy as np

import skbp
from tests.fake_server import GOOD, fake_server
from tests.test_server_faults import FAULTS, ROWS, number_in

from .common import show

DELAY_SECONDS = 0.25
REPEATS = 5


def side_by_side():
    with ExitStack() as stack:
        servers = [stack.enter_context(fake_server()) for _ in range(4)]
        for server in servers:
            server.delay = DELAY_SECONDS
        specs = [server.spec | {"name": str(k)} for k, server in enumerate(servers)]

        def seconds(count):
            started = time.perf_counter()
            skbp.LogitExtractor(specs[:count], cache=None, progress=False).transform(ROWS)
            return time.perf_counter() - started

        seconds(1)
        one, four = np.median([[seconds(1), seconds(4)] for _ in range(REPEATS)], axis=0)
    show(["One server", "Four servers", "Ratio"], [[f"{x:.2f}" for x in (one, four, four / one)]])


def cost_of(fault):
    """Return the questions answered despite a lasting fault on one, and those that a rerun asks."""
    with fake_server() as server, tempfile.TemporaryDirectory() as cache:
        server.respond = lambda body: fault if number_in(body) == 7 else (200, GOOD)
        extractor = skbp.LogitExtractor(
            [server.spec | {"timeout": 2}], cache=cache, on_error="missing", progress=False
        )
        answered = extractor.transform(ROWS).answered.sum()
        server.respond, server.requests = lambda _: (200, GOOD), []
        extractor.transform(ROWS)
        return answered, len(server.requests)


if __name__ == "__main__":
    warnings.simplefilter("ignore", skbp.MissingAnswerWarning)
    side_by_side()
    rows = [[name, *cost_of(fault)] for name, fault in FAULTS.items()]
    show(["Fault", f"Answered, of {len(ROWS)}", "Asked by a rerun"], rows)
