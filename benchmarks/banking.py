"""Label a sample of Banking77 with all 77 intents, from the command line, on real small models.

python -m benchmarks.banking FOLDER
"""

import sys
from collections import Counter
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

import pandas as pd
from torch.nn import functional
from transformers import AutoConfig, AutoTokenizer

import skbp

from .demo.tutorials import output_of
from .written import LABELS

N_CHECKED, N_NEW = 50, 50
CAUSAL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODELS = f"-m {CAUSAL} -m cross-encoder/ms-marco-MiniLM-L6-v2"
COMMANDS = (
    f"skbp fit checked.csv --classes intents.txt {MODELS} -o ensemble.skbp",
    "skbp predict ensemble.skbp new.csv -o labelled.csv",
    f"skbp extract new.csv --classes intents.txt {MODELS} -o new.npz",
)


@contextmanager
def counting_tokens():
    """Count each token that really enters the causal model, which its vocabulary's size tells."""
    size, embed, read = (
        AutoConfig.from_pretrained(CAUSAL).vocab_size,
        functional.embedding,
        Counter(),
    )

    def counted(tokens, weight, *arguments):
        if len(weight) == size:
            read.update(tokens.flatten().tolist())
        return embed(tokens, weight, *arguments)

    with mock.patch.object(functional, "embedding", counted):
        yield read


if __name__ == "__main__":
    (mark,) = AutoTokenizer.from_pretrained(CAUSAL).encode(" classes")  # Only in that heading
    texts = pd.read_csv(LABELS / "banking77_texts.csv").rename(columns={"category": "label"})
    sample = texts.sample(N_CHECKED + N_NEW, random_state=0)
    checked, new = sample[:N_CHECKED], sample[N_CHECKED:]
    Path(sys.argv[1]).mkdir(exist_ok=True)
    with chdir(sys.argv[1]):
        Path("intents.txt").write_text("\n".join(texts["label"].unique()))
        checked.to_csv("checked.csv", index=False)
        new[["text"]].to_csv("new.csv", index=False)
        for command in COMMANDS:
            with counting_tokens() as read:
                print(f"$ {command}\n{output_of(command)}", flush=True)
            print(f"Tokens into {CAUSAL}: {read.total():,}. The list's heading: {read[mark]}.")
        X, _ = skbp.read_logits("new.npz")
        answers = pd.DataFrame(X.answers, columns=X.models)
        answers["ensemble"] = pd.read_csv("labelled.csv")["answer"]
        print(f"Right, of {N_NEW}:\n{answers.eq(new['label'].to_numpy(), axis=0).sum()}")
