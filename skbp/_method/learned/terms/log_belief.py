"""Each model's log-belief as a term."""

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..term import Arrays, ModelTerm, Prior
from .propagated import PROPAGATED_SHARE


class LogBelief(ModelTerm):
    """A weight for each model, and each domain's departure from it.

    Fitting the weights jointly allows for models that err together.
    """

    name = "log_belief"

    def applies(self, task: TaskSummary) -> bool:
        return not task.crowd  # Each of a crowd has too few labels for a coefficient.

    def values(self, evidence: Evidence, learned: Arrays) -> Floats:
        return evidence.z

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        if task.votes:  # The vote shares do most of the work. A judge may fail in one domain.
            share, by_domain = profile.prior_share, 0.3 if task.classes else 0.05
            return Prior(0.1 * share, 0.1 * profile.sharpness * share, by_domain * share)
        mean = (1 - PROPAGATED_SHARE) * profile.sharpness * profile.share
        return Prior(0.5 * profile.prior_share, mean, 0.02 * profile.prior_share)
