"""How often each position or class is right, as a term."""

import numpy as np

from ...._data.arrays import Floats
from ...rows import TaskSummary
from ..evidence import Evidence
from ..profile import Profile
from ..term import Arrays, Lookup, Prior, Term


class Position(Term):
    """A bias for each column, and each domain's departure from it."""

    name = "position"

    def applies(self, task: TaskSummary) -> bool:
        return not task.free_form

    def values(self, evidence: Evidence, learned: Arrays) -> Lookup:
        domain, fixed = evidence.questions.domain[:, None], evidence.task.fixed_layout
        counts = np.ones(domain.shape) if fixed is None else 1.0 - fixed[domain]
        return Lookup(np.zeros(domain.shape, np.int64), counts)

    def prior(self, task: TaskSummary, profile: Profile) -> Prior:
        # Classes are often uneven, and positions seldom.
        shared, by_domain = (0.3, 0.1) if task.classes else (0.02, 0.05)
        return Prior(np.full((1, task.n_options), shared), domain_variance=by_domain)

    def credit(self, evidence: Evidence, parts: Floats) -> None:
        return None
