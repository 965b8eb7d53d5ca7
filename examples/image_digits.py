"""scikit-learn's handwritten digits as bags of patches: the image plugin, quantized by VQ.

Needs the plugin package in templates/. The first 1,200 images train, and the settings were chosen
on the last 350 of those.
"""

from sklearn.datasets import load_digits
from sklearn.svm import LinearSVC
from sparsefeat_plugins.image import patches

import sparsefeat as sf

digits = load_digits()
images, labels = digits.images / 16, digits.target
train, test = slice(1200), slice(1200, None)

pixels = images.reshape(len(images), -1)
accuracy = LinearSVC().fit(pixels[train], labels[train]).score(pixels[test], labels[test])
print(f"{'LinearSVC on pixels (baseline)':34}{100 * accuracy:5.1f}%")

for name, position in {"patches": 0, "patches and where they lie": 2}.items():
    model = sf.Pipeline(
        sf.Featurizer(sf.VQ(patches(size=4, position=position), k=400, sample=15_000)),
        sf.TfIdf(log_tf=True),
        sf.Normalize(),
        sf.JointClassifier(calibrate=False),
    ).fit({"image": images[train]}, labels[train])
    print(f"{name:34}{100 * model.score({'image': images[test]}, labels[test]):5.1f}%")
