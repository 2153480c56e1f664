"""Answer questions over HTTP, with the models kept in memory. Needs the torch extra and FastAPI.

To serve your own ``ensemble.skbp``, run ``uvicorn --factory serve_with_fastapi:create_app``.
"""

import tempfile
from pathlib import Path

from fastapi import FastAPI, HTTPException
from fastapi.testclient import TestClient
from pydantic import BaseModel, Field
from sklearn.pipeline import make_pipeline

import skbp


class Question(BaseModel):
    question: str
    options: list[str] = Field(min_length=2)
    domain: str | None = None


def create_app(path="ensemble.skbp"):
    pipeline = skbp.load_ensemble(path)
    pipeline[0].set_params(keep_loaded=True, progress=False)
    app = FastAPI()

    @app.post("/answer")
    def answer(asked: Question):  # Not async, so FastAPI runs it in a thread.
        try:
            (row,) = pipeline.predict_proba([asked.model_dump()])
        except ValueError as error:
            raise HTTPException(422, str(error)) from error
        except skbp.ExtractionError as error:
            raise HTTPException(502, str(error)) from error
        return {"answer": asked.options[row.argmax()], "probability": float(row.max())}

    return app


if __name__ == "__main__":
    questions = skbp.datasets.load_demo_questions()[:30]
    extractor = skbp.LogitExtractor(
        [{"model": "google/flan-t5-small", "views": [{}, {"score": "text"}]}]
    )
    fitted = make_pipeline(extractor, skbp.BPEnsembleClassifier()).fit(
        questions, questions["answer"]
    )
    with tempfile.TemporaryDirectory() as folder:
        skbp.save_ensemble(Path(folder, "ensemble.skbp"), fitted)
        client = TestClient(create_app(Path(folder, "ensemble.skbp")))
    new = {"question": "What is frozen water called?", "options": ["steam", "ice"]}
    print(client.post("/answer", json=new).json())
