"""Files and sheets that lie among models' and hold something else, such as a run's settings."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from ..._storage.contents import FilePath
from ..._storage.errors import ReadError
from ..._warnings import ReadWarning

_Source = TypeVar("_Source")
_Content = TypeVar("_Content")


class OtherContent(ReadError):
    """A table is whole, but none of its columns holds what is looked for."""


def without_bystanders(
    sources: Iterable[_Source], read: Callable[[_Source], _Content], named: Iterable[FilePath] = ()
) -> dict[_Source, _Content]:
    """Read each source. One that holds something else is skipped, unless the user has named it."""
    found, others, paths = {}, list[OtherContent](), {Path(x).expanduser() for x in named}
    for source in sources:
        try:
            found[source] = read(source)
        except OtherContent as error:
            if source in paths:
                raise
            others.append(error)
    if others:
        if not found:
            raise others[0]
        more = f" {len(others) - 1:,} more are skipped too." * (len(others) > 1)
        warnings.warn(f"Skipped {others[0]}{more}", ReadWarning, stacklevel=2)
    return found
