"""The first release's code, from this repository's history, as a peer to measure against."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

COMMIT = "50c59d1"
ROOT = Path(__file__).resolve().parents[1]


@cache
def released_tree():
    """Return a folder that holds the release. It is kept, so that numba compiles it once."""
    folder = Path(tempfile.gettempdir()) / f"skbp-{COMMIT}"
    for package, source in (("skbp", "skbp"), ("skbp_extractors", "extractors")):
        if not (folder / package).is_dir():
            command = ["git", "archive", f"--prefix={package}/", f"{COMMIT}:{source}"]
            with tarfile.open(
                fileobj=io.BytesIO(subprocess.check_output(command, cwd=ROOT))
            ) as tar:
                tar.extractall(folder, filter="data")
    return folder


def run(code, *, released):
    """Run Python code in a new process with either version of skbp, and return what it prints.

    The code can import ``benchmarks``.
    """
    folder = released_tree() if released else ROOT
    path = os.pathsep.join(map(str, (folder, ROOT)))
    environment = os.environ | {"PYTHONPATH": path}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)
