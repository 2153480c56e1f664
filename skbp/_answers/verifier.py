"""The process in which Math-Verify runs.

Its own time limit is a signal, which works on the main thread only and cannot stop compiled code.
A process of its own can be stopped whatever it does and whichever thread asks.
"""

import atexit
import json
import os
import subprocess
import sys
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._warnings import ScoreWarning


class _Verifier:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, *request: str) -> Any:
        """Return the reply to a request, or None if it ran out of time."""
        with self.lock:
            try:
                if self.process is None or self.process.poll() is not None:
                    self.start()
                reply = json.loads(self.exchange(request) or "null")
            except BaseException:  # After an interrupt, the next reply would be to this request.
                self.stop()
                raise
        if reply is None:
            formulas = " with ".join(f"{latex!r:.80}" for latex in request[1:])
            warnings.warn(
                f"Math-Verify ran out of time on {formulas}, which is compared as written.",
                ScoreWarning,
                stacklevel=2,
            )
        return reply

    def start(self) -> None:
        self.stop()
        self.process = subprocess.Popen(
            [sys.executable, "-P", str(Path(__file__).with_name("verifier_main.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
        )
        if not self.exchange(("values", "1")):
            raise RuntimeError("Math-Verify did not start. Check that `import math_verify` works.")

    def exchange(self, request: tuple[str, ...]) -> bytes:
        assert self.process is not None
        assert self.process.stdin is not None
        assert self.process.stdout is not None
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        if not (reply := self.process.stdout.readline()):
            self.stop()
        return reply

    def stop(self) -> None:
        if (process := self.process) is not None:
            self.process = None
            with suppress(OSError), process:
                process.kill()


_VERIFIER = _Verifier()
ask = _VERIFIER.ask
atexit.register(_VERIFIER.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_VERIFIER.forget)
