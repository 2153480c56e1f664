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

DELAYS_IN_SECONDS = (0.1, 0.25, 1.0)
REPEATS = 3


def side_by_side(delay):
    """Return the seconds that one server takes, those of four, and their ratio."""
    with ExitStack() as stack:
        servers = [stack.enter_context(fake_server()) for _ in range(4)]
        for server in servers:
            server.delay = delay
        specs = [server.spec | {"name": str(k)} for k, server in enumerate(servers)]

        def seconds(count):
            started = time.perf_counter()
            skbp.LogitExtractor(specs[:count], cache=None, progress=False).transform(ROWS)
            return time.perf_counter() - started

        seconds(1)
        one, four = np.median([[seconds(1), seconds(4)] for _ in range(REPEATS)], axis=0)
    return [f"{x:.2f}" for x in (one, four, four / one)]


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
    rows = [[delay, *side_by_side(delay)] for delay in DELAYS_IN_SECONDS]
    show(["Delay", "One server", "Four servers", "Ratio"], rows)
    rows = [[name, *cost_of(fault)] for name, fault in FAULTS.items()]
    show(["Fault", f"Answered, of {len(ROWS)}", "Asked by a rerun"], rows)
