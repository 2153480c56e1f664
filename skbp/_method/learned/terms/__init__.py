"""The built-in terms, one to a file. Their names are keys of stored ensembles, and never change."""

from ..term import Term
from .log_belief import LogBelief
from .mixture import Mixture
from .position import Position
from .propagated import Propagated
from .support import Support

__all__ = ["TERMS", "LogBelief", "Mixture"]

TERMS: list[Term] = [Propagated(), Mixture(), LogBelief(), Support(), Position()]
