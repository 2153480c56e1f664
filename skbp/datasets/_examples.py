"""The sample files of the demo and the tutorials. Each is stored as ``example.file``."""

from pathlib import Path

from .._storage.atomic import atomic_write
from .._storage.contents import FilePath

_FOLDER = Path(__file__).parent
_EXAMPLES = ("multiple-choice", "short-answers", "long-answers", "labelling", "judging")


def example_file(name: str, file: str) -> Path:
    return _FOLDER / f"{name}.{file}"


def write_example(name: str, folder: FilePath = ".") -> list[Path]:
    """Copy a tutorial's sample files into a folder, and return their paths.

    The texts are model-written and model-labelled, or composed by a program. The answers and
    scores beside them were recorded from the small models in the example's ``pool.toml``. They
    are for trying the library, not for ranking models.

    Parameters
    ----------
    name : {"multiple-choice", "short-answers", "long-answers", "labelling", "judging"}
        The tutorial.
    folder : path, default="."
        It is created if need be. A different file of the same name in it is never replaced.

    See Also
    --------
    load_demo_questions, load_demo_logits : A small set that loads straight into memory.

    Examples
    --------
    >>> from skbp.datasets import write_example
    >>> [path.name for path in write_example("labelling", "shop")]
    ['checked.csv', 'filled.csv', 'messages.csv', 'new.csv', 'pool.toml']
    """
    if name not in _EXAMPLES:
        raise ValueError(f"There is no example {name!r}; choose from {', '.join(_EXAMPLES)}.")
    root = Path(folder).expanduser()
    contents = {
        root / source.name.removeprefix(f"{name}."): source.read_bytes()
        for source in sorted(_FOLDER.glob(f"{name}.*"))
    }
    for path, data in contents.items():
        if path.exists() and path.read_bytes() != data:
            raise FileExistsError(f"{path} exists, and would be lost. Choose another folder.")
    root.mkdir(parents=True, exist_ok=True)
    for path, data in contents.items():
        with atomic_write(path) as file:
            file.write(data)
    return list(contents)
