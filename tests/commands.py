"""Running the ``skbp`` command inside the tests' own process."""

import csv
import io
import shlex
import sys
import warnings

import pytest

from skbp._cli.main import main


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run the command here, and return its standard output, or its error if it is to fail."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=False, stdin=""):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["skbp", *shlex.split(line)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with warnings.catch_warnings(action="default"), pytest.raises(SystemExit) as stopped:
            main()
        run.output, run.errors = capsys.readouterr()
        run.status = stopped.value.code or 0
        assert bool(run.status) == fails, run.errors or run.output
        return run.errors if fails else run.output

    return run


def rows(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
