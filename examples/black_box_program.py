"""An outside program as a black box, on the sample mailbox (model-written, so no benchmark).

The program reads a mail on standard input and prints a score. It is started with a list of
arguments and no shell, so nothing in a mail can become a command. The saved model holds the name
"example.rules" alone: loading it runs nothing, and works where that name is defined.
"""

import subprocess
import sys
import tempfile
from functools import cache
from importlib.resources import files
from pathlib import Path

from sklearn.model_selection import cross_val_score

import sparsefeat as sf

PROGRAM = """
import sys
text = sys.stdin.buffer.read().lower()
hits = sum(word in text for word in b"free $ % ! click offer urgent account deliver".split())
print(hits / (hits + 2))
"""


@sf.score_plugin("example.rules", field="body")
@cache  # Cross-validation shows each mail several times.
def score_rules(body):
    command = [sys.executable, "-I", "-S", "-c", PROGRAM]
    done = subprocess.run(command, input=body.encode(), capture_output=True, check=True, timeout=30)
    return float(done.stdout)


mails = sf.read(files("sparsefeat.corpora") / "sample").table().to_pylist()
labels = [mail["label"].partition("/")[0] for mail in mails]

words = sf.Unigram("subject")
scored = (
    words
    + 0.25 * sf.Thermometer(score_rules(), quantiles=4)
    + sf.LogScore(score_rules(), floor=0.1)
)
for name, template in {"subject words (baseline)": words, "with the program": scored}.items():
    model = sf.Pipeline(sf.Featurizer(template), sf.Normalize(), sf.JointClassifier())
    print(f"{name:26}{100 * cross_val_score(model, mails, labels).mean():5.1f}%")

with tempfile.TemporaryDirectory() as directory:
    model.fit(mails, labels).save(Path(directory, "mail.model"))
    mail = {"subject": "Urgent", "body": "Click for a free offer: $100!"}
    print("after loading:", *sf.load(Path(directory, "mail.model")).predict([mail]))
