"""The built-in terms, one to a file. Their names are keys of stored ensembles, and never change."""

from ..term import Term
from .author import Author
from .confusion import Confusion
from .crowd import Crowd
from .discord import Discord
from .judge import Judge
from .length import Length
from .likelihood import Likelihood
from .likeness import Likeness, SharedWords
from .log_belief import LogBelief
from .mixture import Mixture
from .neighbours import Neighbours
from .none_of_them import NoneOfThem
from .popularity import Popularity
from .position import Position
from .propagated import Propagated
from .rating import Rating
from .self_agreement import SelfAgreement
from .stated_confidence import StatedConfidence
from .student import Student
from .support import Support
from .vote_share import VoteShare

__all__ = ["OPEN_ENDED_TERMS", "TERMS", "Discord", "LogBelief", "Mixture", "Position"]

TERMS: list[Term] = [
    Propagated(),
    Mixture(),
    LogBelief(),
    Support(),
    Position(),
    VoteShare(),
    SelfAgreement(),
    StatedConfidence(),
    NoneOfThem(),
    Likelihood(),
    Confusion(),
    Crowd(),
    Popularity(),
    Rating(),
    Neighbours(),
    Student(),
    SharedWords(),
]
# These take their place where several answers can be right.
OPEN_ENDED_TERMS: list[Term] = [Likeness(), Length(), Author(), Judge(), Discord()]
