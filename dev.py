"""Set up a virtual environment in .venv, then run the demo, the tests or the GPU benchmark.

python dev.py demo
python dev.py test [pytest arguments]
python dev.py gpu [--device cpu --size tiny]
python dev.py install EXTRAS
"""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
TORCH = "torch==2.13.0"  # The version that development and CI use; the library admits others.


def python(*arguments: str) -> None:
    if status := subprocess.call([PYTHON, *arguments], cwd=ROOT):
        sys.exit(status)


def install(extras: str) -> None:
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    print("Installing into .venv ...", file=sys.stderr)
    python("-m", "pip", "install", "--quiet", TORCH)
    python("-m", "pip", "install", "--quiet", "--editable", f".[{extras}]")


def main() -> None:
    match sys.argv[1:]:
        case ["demo"]:
            install("torch")
            python("-m", "skbp", "demo")
        case ["test", *arguments]:
            install("test")
            os.environ.setdefault("OMP_NUM_THREADS", "1")  # Each worker has one core.
            python("-m", "pytest", "-n", "auto", "--maxprocesses=4", "--dist=loadfile", *arguments)
        case ["gpu", *arguments]:
            install("test")
            python("-m", "benchmarks.gpu", *arguments)
        case ["install", extras]:
            install(extras)
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
