"""Files that lie among models' files and hold something else, such as a run's settings."""

import warnings
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TypeVar

from ..._storage.contents import FilePath
from ..._storage.errors import ReadError
from ..._warnings import ReadWarning

_Content = TypeVar("_Content")


class OtherContent(ReadError):
    """A file is whole, but none of its columns holds what is looked for."""


def without_bystanders(
    files: Collection[Path], read: Callable[[Path], _Content], named: Iterable[FilePath]
) -> dict[Path, _Content]:
    """Read each file. One that holds something else is skipped, unless the user has named it."""
    found, others, paths = {}, dict[Path, OtherContent](), {Path(x).expanduser() for x in named}
    for file in files:
        try:
            found[file] = read(file)
        except OtherContent as error:
            if file in paths:
                raise
            others[file] = error
    if others:
        first = next(iter(others.values()))
        if not found:
            raise first
        more = f" {len(others) - 1:,} more such files are skipped too." * (len(others) > 1)
        warnings.warn(f"Skipped {first}{more}", ReadWarning, stacklevel=2)
    return found
