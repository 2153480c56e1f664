"""Which models run side by side: each server, and each device, is a lane of its own."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event

from joblib import effective_n_jobs

from .models import Model

# Waiting in slices lets Ctrl-C through on Windows too.
_WAIT_SECONDS = 0.2


def run_side_by_side(
    models: Sequence[Model], work: Callable[[Model, Event], None], n_jobs: int | None
) -> None:
    """Call ``work`` on every model. After an error or Ctrl-C, its event tells the others to end."""
    halt = Event()

    def run_lane(lane: list[Model]) -> None:
        try:
            for model in lane:
                if not halt.is_set():
                    work(model, halt)
        except BaseException:
            halt.set()
            raise

    here, *elsewhere = _lanes(models, n_jobs)
    if not elsewhere:
        return run_lane(here)
    with ThreadPoolExecutor(len(elsewhere), "skbp") as threads:
        try:
            futures = [threads.submit(run_lane, lane) for lane in elsewhere]
            run_lane(here)
            while wait(futures, _WAIT_SECONDS).not_done:
                pass
        finally:
            halt.set()
    for future in futures:
        future.result()


def _lanes(models: Sequence[Model], n_jobs: int | None) -> list[list[Model]]:
    """Return the lanes. The first, which may be empty, is for the calling thread."""
    local = [model for model in models if not model.loader.remote]
    # A model with no named device may take any. And joblib's settings belong to this thread.
    apart = all(model.loader.device for model in local) and effective_n_jobs(n_jobs) == 1
    by_device: dict[str, list[Model]] = {}
    for model in local:
        device = str(model.loader.device).removesuffix(":0") if apart else ""
        by_device.setdefault(device, []).append(model)
    servers = [[model] for model in models if model.loader.remote]
    return [*(by_device.values() or [[]]), *servers]
