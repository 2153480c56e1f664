"""The learned correction to the paper's answer. It is this project's, not the paper's."""

from typing import NamedTuple

import numpy as np

from ..._data.arrays import Bools, Floats, Ints
from ..paper.beliefs import softmax
from ..paper.diagnosis import Diagnosis
from ..paper.method import Answer, PaperMethod, blocks, select_rows
from ..paper.settings import Settings
from ..paper.tables import learn_tables
from .evidence import MODEL_TERMS, POOLED_TERMS, Profile, evidence, model_columns, position_columns
from .labelled import labelled_profile
from .solver import ChoiceModel, Prior, option_scores
from .unlabelled import unlabelled_profile

# Before any data, the answer is half the paper's and half a pool of the calibrated log-beliefs.
PROPAGATED_SHARE = 0.5
# Where each group's prior variance starts. A per-model group's is divided among the models.
PRIOR_VARIANCE = {
    "propagated": 0.1,
    "mixture": 0.3,
    "log_belief": 0.5,
    "support": 1.0,
    "position": 0.02,
    "domain_log_belief": 0.02,
    "domain_position": 0.05,
}
_FOLDS = 5
# Without labels, a mixture is safer against overconfidence, and a log pool lets models add up.
_LOG_POOL_SHARE = 0.3
_ROWS_OF_A_FIXED_LAYOUT = 30


class Correction(NamedTuple):
    """A profile of the models, and a row of coefficients for each domain and for unseen ones."""

    profile: Profile
    coefficients: Floats

    def probabilities(self, seen: Diagnosis, fused: Floats) -> Floats:
        terms = evidence(seen, fused, self.profile)
        return softmax(option_scores(terms, self.coefficients, seen.domain, seen.beliefs.present))

    def contributions(self, seen: Diagnosis, answer: Answer) -> tuple[Floats, Floats]:
        """Split the options' scores into a part for each model and the position bias.

        The pooled terms, and the stand-ins for silent models, are shared among the models that
        answered: the paper's answer by its fusion weights, the rest by the mixture's.
        """
        answered = seen.beliefs.answered
        n, N = answered.shape
        parts = evidence(seen, answer.fused, self.profile) * self.coefficients[seen.domain, None]
        own = np.sum([parts[:, :, model_columns(term, N)] for term in MODEL_TERMS], axis=0)
        pooled = parts[:, :, 1] + (own * ~answered[:, None]).sum(axis=2)
        share = (self.profile.share + 1e-12) * answered
        share /= np.maximum(share.sum(axis=1, keepdims=True), 1e-300)
        by_model = (
            own.transpose(0, 2, 1) * answered[:, :, None]
            + answer.weights[:, :, None] * parts[:, None, :, 0]
            + share[:, :, None] * pooled.reshape(n, 1, parts.shape[1])
        )
        return by_model, parts[:, :, position_columns(N)].sum(axis=2)

    def with_options(self, n_options: int) -> "Correction":
        """Return the correction for another option count; a new position has no bias."""
        offset = self.profile.offset
        change = n_options - offset.shape[2]

        def resized(array: Floats) -> Floats:
            padded = np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, max(change, 0))])
            return np.ascontiguousarray(padded[..., : array.shape[-1] + change])

        return Correction(self.profile._replace(offset=resized(offset)), resized(self.coefficients))


def correction_shapes(n_domains: int, n_models: int, n_options: int) -> dict[str, tuple[int, ...]]:
    D, N, K = n_domains + 1, n_models, n_options
    shapes = [(D, N, K), (N,), (N,), (N,), (N, N), (N,), (D, position_columns(N).start + K)]
    return dict(zip([*Profile._fields, "coef"], shapes, strict=True))


def learn_correction(
    seen: Diagnosis, gold: Ints, weight: Floats, n_domains: int, settings: Settings
) -> Correction:
    """Fit the correction to labelled questions."""
    profile, gain = labelled_profile(seen, gold, weight, n_domains)
    terms = evidence(seen, _out_of_fold(seen, gold, weight, n_domains, settings), profile)
    terms[_fixed_layout(seen.domain, gold, weight), :, position_columns(len(gain))] = 0.0
    model = ChoiceModel(terms, seen.beliefs.present, gold, weight, seen.domain, n_domains)
    coefficients = model.fit(_prior(profile, gain, by_domain=n_domains > 1))
    # Regress the scores on the log-beliefs, to know what a silent model would have added.
    z = terms[:, :, model_columns("log_belief", len(gain))] * seen.beliefs.present[:, :, None]
    weighted = z * (weight / (weight @ seen.beliefs.present.sum(axis=1)))[:, None, None]
    moments = np.tensordot(weighted, z, axes=([0, 1], [0, 1])) + 1e-3 * np.eye(len(gain))
    influence = np.linalg.solve(moments, np.einsum("qki,qk->i", weighted, terms @ coefficients[-1]))
    return Correction(profile._replace(influence=influence), coefficients)


def guess_correction(seen: Diagnosis, weight: Floats, n_domains: int) -> Correction:
    """Return the correction that needs no labels: a pool of the debiased beliefs alone."""
    _, N, K = seen.beliefs.p.shape
    profile = unlabelled_profile(seen, weight, n_domains)
    coefficients = np.zeros((n_domains + 1, position_columns(N).start + K))
    coefficients[:, POOLED_TERMS.index("mixture")] = 1 - _LOG_POOL_SHARE
    coefficients[:, model_columns("log_belief", N)] = _LOG_POOL_SHARE * profile.influence
    return Correction(profile, coefficients)


def _fixed_layout(domain: Ints, gold: Ints, weight: Floats) -> Bools:
    """Mark the domains whose gold answers all share a position, as in many data sets' raw files.

    That position is how the file was written. Learning it would answer every question for free.
    """
    counts = np.zeros((domain.max() + 1, gold.max() + 1))
    np.add.at(counts, (domain, gold), weight)
    # Small domains are also judged together, since one file may hold many.
    counts = np.vstack([counts, counts.sum(axis=0)])
    fixed = (np.count_nonzero(counts, axis=1) == 1) & (
        counts.sum(axis=1) >= _ROWS_OF_A_FIXED_LAYOUT
    )
    return np.asarray(fixed[domain] | fixed[-1])


def _out_of_fold(
    seen: Diagnosis, gold: Ints, weight: Floats, n_domains: int, settings: Settings
) -> Floats:
    """Answer each question from tables that did not count it, as new questions will be."""
    p = seen.beliefs.p
    # Folds follow the beliefs, so repeats stay together and no order of rows or models matters.
    fingerprint = (p**2).sum(axis=1) @ np.sqrt(np.arange(p.shape[2]) + np.pi)
    fold = (fingerprint * 23).astype(np.int64) % _FOLDS
    fused = np.empty(seen.beliefs.present.shape)
    for held_out in np.unique(fold):
        tables = learn_tables(seen, gold, weight * (fold != held_out), n_domains, settings)
        method, rows = PaperMethod(tables, settings), np.flatnonzero(fold == held_out)
        for block in blocks((len(rows), *p.shape[1:])):
            fused[rows[block]] = method.answer(select_rows(seen, rows[block])).fused
    return fused


def _prior(profile: Profile, gain: Floats, by_domain: bool) -> Prior:
    _, N, K = profile.offset.shape
    # A model that knows nothing alone is given little room, so adding one costs nothing.
    room = np.maximum(gain, 1e-3) / np.maximum(gain, 1e-3).sum()
    shapes = {
        **{term: np.ones(1) for term in POOLED_TERMS},
        **dict.fromkeys(MODEL_TERMS, room),
        "position": np.ones(K),
    }
    variance = np.concatenate([PRIOR_VARIANCE[term] * shape for term, shape in shapes.items()])
    group = np.repeat(np.arange(len(shapes)), [len(shape) for shape in shapes.values()])
    mean = np.zeros(len(group))
    mean[POOLED_TERMS.index("propagated")] = PROPAGATED_SHARE
    mean[model_columns("log_belief", N)] = (
        (1 - PROPAGATED_SHARE) * profile.sharpness * profile.share
    )
    columns = np.arange(len(group))
    local = np.concatenate([columns[model_columns("log_belief", N)], columns[position_columns(N)]])
    local_variance = np.concatenate(
        [PRIOR_VARIANCE["domain_log_belief"] * room, np.full(K, PRIOR_VARIANCE["domain_position"])]
    )
    used = slice(None) if by_domain else slice(0)
    return Prior(
        mean, variance, group, local[used], local_variance[used], np.repeat([0, 1], [N, K])[used]
    )
