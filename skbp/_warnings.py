"""The kinds of warning, so that callers can filter by class and never by text."""


class SkbpWarning(UserWarning):
    """Base of every warning that skbp gives."""


class MissingAnswerWarning(SkbpWarning):
    """Some answers are missing: a model failed, refused or was cut off, or none answered."""


class ScoreWarning(SkbpWarning):
    """Scores may not mean what they seem to, as when they look like probabilities."""


class DomainWarning(SkbpWarning):
    """The domains cannot be used as they are, or teach nothing."""


class LabelWarning(SkbpWarning):
    """The gold answers look wrong, give the answer away, or could be read in two ways."""


class GuaranteeWarning(SkbpWarning):
    """The rows cannot support the guarantee or interval that was asked for."""


class ReadWarning(SkbpWarning):
    """A file was read, but a part of it was left out or needed a guess."""
