from . import datasets as datasets
from ._data.logits import Logits as Logits
from ._estimators.ensemble import BPEnsembleClassifier as BPEnsembleClassifier
from ._extraction.errors import ExtractionError as ExtractionError
from ._extraction.extractor import LogitExtractor as LogitExtractor
from ._readers.errors import ReadError as ReadError
from ._readers.logits import read_logits as read_logits
from ._readers.npz import write_logits as write_logits
from ._readers.questions import read_questions as read_questions

__version__: str
