"""Is fusing worth it on this pool? Writes report.html, which says what to do next."""

from skbp import compare, write_report
from skbp.datasets import load_demo_logits, load_demo_questions

result = compare(*load_demo_logits())
print(result)
write_report(result, "report.html", target_accuracy=0.9, questions=load_demo_questions())
