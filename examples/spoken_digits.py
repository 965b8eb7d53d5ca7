"""Spoken digits as bags of sounds: the audio plugin's frames, quantized by VQ.

Needs the plugin package in templates/, and spoken-digits.tar.xz in the directory that
SPARSEFEAT_CORPORA names. The settings were chosen on held-out training recordings.
"""

import os
import tarfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sparsefeat_plugins.audio import mel_frames

import sparsefeat as sf

parts = {"train": ([], []), "test": ([], [])}
with tarfile.open(Path(os.environ["SPARSEFEAT_CORPORA"], "spoken-digits.tar.xz")) as archive:
    for member in archive:
        if member.name.endswith(".wav"):
            *_, part, name = member.name.split("/")
            parts[part][0].append({"audio": archive.extractfile(member).read()})
            parts[part][1].append(name[0])
(train, digits), (test, test_digits) = parts.values()


def summarize_frames(records):
    sounds = (mel_frames.function(record["audio"], rate=8000) for record in records)
    return [np.hstack([frames.mean(axis=0), frames.std(axis=0)]) for frames in sounds]


baseline = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
accuracy = baseline.fit(summarize_frames(train), digits).score(summarize_frames(test), test_digits)
print(f"{'mean and spread of the frames (baseline)':42}{100 * accuracy:5.1f}%")

model = sf.Pipeline(
    sf.Featurizer(sf.VQ(mel_frames(rate=8000), k=512, sample=20_000)),
    sf.TfIdf(log_tf=True),
    sf.Normalize(),
    sf.JointClassifier(calibrate=False),
).fit(train, digits)
print(f"{'512 clusters of frames':42}{100 * model.score(test, test_digits):5.1f}%")
