"""From raw questions to answers, with domains filled in from the text. Needs the torch extra."""

from sklearn.pipeline import make_pipeline

from skbp import BPEnsembleClassifier, DomainInferrer, LogitExtractor
from skbp.datasets import load_demo_questions

questions = load_demo_questions()[:100]
pipeline = make_pipeline(
    DomainInferrer(),
    LogitExtractor(["google/flan-t5-small", "google/flan-t5-base"]),
    BPEnsembleClassifier(),
).fit(questions, questions["answer"])

new = [{"question": "Which organ digests food?", "options": ["ear", "stomach", "lung", "eye"]}]
print(dict(zip(new[0]["options"], pipeline.predict_proba(new)[0].round(2).tolist(), strict=True)))
