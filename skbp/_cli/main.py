"""The ``skbp`` command's entry point."""

import atexit
import gc
import os
import sys
import warnings

import click

import skbp

from .commands import cli
from .printing import say


def main() -> None:
    """Run the command, turning each expected failure into one line."""
    warnings.showwarning = lambda message, *_, **__: say("Warning", message)
    atexit.register(gc.freeze)  # The last collection takes half a second, and frees nothing of use.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    try:
        sys.exit(cli.main(prog_name="skbp", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        say("Error", f"{error.format_message()} See --help.")
        sys.exit(error.exit_code)
    except click.Abort:
        say("Interrupted", "scores finished so far are in the cache.")
        sys.exit(130)
    except (ValueError, OSError, ImportError, skbp.ExtractionError) as error:
        say("Error", error)
        sys.exit(1)
