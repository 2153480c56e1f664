"""Run the tutorials' commands, and put their output and the report's picture into the pages.

python -m benchmarks.demo.tutorials [NAME ...]

The pictures need chromium on PATH.
"""

import io
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from skbp._cli.main import main

PAGES = sorted(Path(__file__).parents[2].glob("docs/tutorials/*.md"))
SESSION = re.compile(r"(?<=```console\n).*?(?=```)", re.DOTALL)


def output_of(command):
    """Return what a terminal is left with. skbp runs in this process, to be imported only once."""
    words = shlex.split(command)
    if words[0] != "skbp":
        return subprocess.check_output(words, encoding="utf-8-sig")
    screen = io.StringIO()
    with (
        mock.patch.object(sys, "argv", words),
        warnings.catch_warnings(action="default"),
        redirect_stdout(screen),
        redirect_stderr(screen),
    ):
        try:
            main()
        except SystemExit as stopped:
            if stopped.code:
                raise RuntimeError(f"{command} failed:\n{screen.getvalue()}") from None
    return "\n".join(line.rpartition("\r")[2].rstrip() for line in screen.getvalue().split("\n"))


def replayed(page):
    """Return the page's text with the output that its commands give now, in this folder."""

    def session(block):
        commands = re.findall(r"^\$ (.*)", block[0], re.MULTILINE)
        return "".join(f"$ {command}\n{output_of(command)}" for command in commands)

    return SESSION.sub(session, page.read_text(encoding="utf-8"))


def photograph(report, picture):
    """Save the report's first screen, down to its last card."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 900, "height": 800})
        page.goto(report.resolve().as_uri())
        last = page.locator(".card").last.bounding_box()
        shown = {"x": 0, "y": 0, "width": 900, "height": last["y"] + last["height"] + 20}
        page.screenshot(path=picture, clip=shown)


if __name__ == "__main__":
    for page in PAGES:
        if page.stem in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                page.write_text(replayed(page), encoding="utf-8")
                photograph(Path("report.html"), page.with_suffix(".png"))
