"""The default prompts, by kind of task and way of scoring.

A prompt is part of its cache key, so a change here makes users pay again.
"""

_CLASS_LIST = "The text belongs to one of these classes:\n{options}\n"
_PAIR = (
    "Judge which of two responses to a request is better.\n\n"
    "Request: {question}\n\nResponse A: {first}\n\nResponse B: {second}\n\n{options}\n"
)
_CHOICE = "Answer the following multiple choice question.\nQuestion: {question}\n{options}\n"
_PLAIN = "Question: {question}\nAnswer:"


def _ending(answer: str) -> str:
    return f'Think step by step, and end with "The answer is" and {answer}.\n'


TEMPLATES = {
    # The paper's zero-shot prompt (Appendix F).
    ("options", "letters"): _CHOICE + "The answer is",
    ("options", "text"): _PLAIN,
    ("options", "generate"): _CHOICE + _ending("the letter") + "Answer:",
    # The classes come first, so that every prompt starts alike and that start is computed once.
    ("classes", "letters"): _CLASS_LIST
    + "Reply with its letter alone.\n\nText: {question}\nClass:",
    ("classes", "text"): _CLASS_LIST + "Reply with its name alone.\n\nText: {question}\nClass:",
    ("classes", "generate"): _CLASS_LIST + _ending("the class") + "\nText: {question}\nAnswer:",
    ("pairs", "letters"): _PAIR + "Reply with one letter.\nThe answer is",
    ("pairs", "generate"): _PAIR + _ending("the letter") + "Answer:",
    # Here the options are the answers that the pool wrote.
    ("free-form", "letters"): _CHOICE + "The answer is",
    ("free-form", "text"): _PLAIN,
    ("free-form", "generate"): _ending("the answer alone") + _PLAIN,
}
WHOLE_TEMPLATE = _PLAIN  # For replies that are kept whole
VERDICT_TEXTS = ("Response A is better", "Response B is better", "It is a tie")
