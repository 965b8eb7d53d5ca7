"""The accuracy of online learning: `python benchmarks/online.py [settings|spam|batches|folders]`.

settings  compares the spam filter's candidate settings on Enron spam.
spam      classifies, then learns, each SpamAssassin message.
batches   compares `partial_fit` in 50 batches with one `fit`.
folders   files the Enron test messages in date order, with and without learning each one.
"""

import argparse
import itertools

import numpy as np
from harness import extract_corpus, get_corpus_path
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from texts import read_json_lines

import sparsefeat as sf

BATCH_COUNT = 50
# Headers that the sender's side writes. A spam filter's own headers would give the label away.
MAIL_HEADERS = ("received", "x-mailer", "content-type", "reply-to")
SETTINGS_GRID = {"C": (1, 5, 25), "fit_intercept": (False, True), "characters": (0, 0.5)}
# The first row that `settings` prints.
SPAM_SETTINGS = {"C": 25, "fit_intercept": False, "characters": 0.5}


def build_spam_filter(fields, C, fit_intercept, characters):
    template = sum(
        sf.Unigram(field) + 0.5 * sf.Bigram(field) + characters * sf.CharNGram(field, n=4)
        for field in fields
    )
    featurizer = sf.Featurizer(template, tokenizer=sf.Tokenizer(punctuation=True))
    classifier = sf.JointClassifier(C, fit_intercept=fit_intercept)
    return sf.Pipeline(featurizer, sf.TfIdf(), sf.Normalize(), classifier)


def classify_then_learn(model, records, is_spam):
    """Return each record's spam probability before it is learned. The first one's is 0.5."""
    model.partial_fit(records[:1], is_spam[:1], classes=[False, True])
    probabilities = [0.5]
    for record, label in zip(records[1:], is_spam[1:], strict=True):
        probabilities.append(model.predict_proba([record])[0, 1])
        model.partial_fit([record], [label])
    return np.array(probabilities)


def measure_stream(model, records, is_spam):
    """Return the number of errors, and 1 minus the ROC area in percent."""
    probabilities = classify_then_learn(model, records, is_spam)
    error_count = np.count_nonzero((probabilities > 0.5) != is_spam)
    return error_count, 100 * (1 - roc_auc_score(is_spam, probabilities))


def shuffle_rows(rows):
    return [rows[index] for index in np.random.default_rng(0).permutation(len(rows))]


def load_sms():
    lines = get_corpus_path("sms-spam.tsv").read_text("utf-8").splitlines()
    return [dict(zip(("label", "text"), line.split("\t", 1), strict=True)) for line in lines]


def load_spamassassin():
    """Return the messages in the order of the MD5 in their file names, and which are spam."""
    rows = sf.read(extract_corpus("spamassassin"), headers=MAIL_HEADERS).table().to_pylist()
    rows.sort(key=lambda row: row["id"].rpartition("/")[2].split(".")[1])
    return rows, [row["label"].endswith("spam") for row in rows]


def compare_settings():
    rows = shuffle_rows(read_json_lines("enron-spam.train"))[:6000]
    is_spam, results = [row["label"] == "spam" for row in rows], []
    for values in itertools.product(*SETTINGS_GRID.values()):
        settings = dict(zip(SETTINGS_GRID, values, strict=True))
        model = build_spam_filter(["text"], **settings)
        results.append((*measure_stream(model, rows, is_spam), settings))
    for error_count, area, settings in sorted(results, key=lambda result: result[0] * result[1]):
        print(f"{settings}: {error_count} errors, 1 - ROC area {area:.3f}%")


def measure_spam():
    records, is_spam = load_spamassassin()
    for record in records:
        record["headers"] = "\n".join(record[name] or "" for name in ("from", "to", *MAIL_HEADERS))
    models = {
        "the email recipe": sf.Recipe.load("email").build({"USER": []}),
        "chosen settings": build_spam_filter(("subject", "body", "headers"), **SPAM_SETTINGS),
    }
    for name, model in models.items():
        error_count, area = measure_stream(model, records, is_spam)
        print(f"{name}: {error_count} errors of {len(records):,}, 1 - ROC area {area:.3f}%")


def iter_corpora():
    """Yield each single-label corpus's name, training rows and test rows."""
    names = "banking77 trec50 thucnews-small amazon enron-spam enron-folders"
    for name in names.split():
        yield name, read_json_lines(f"{name}.train"), read_json_lines(f"{name}.test")
    rows = shuffle_rows(load_sms())
    yield "sms", rows[:4000], rows[4000:]
    for name in ("spamassassin", "20newsgroups"):
        parts = (sf.read(extract_corpus(name) / part) for part in ("train", "test"))
        yield name, *(part.table().to_pylist() for part in parts)


def train_by_default(rows):
    import pyarrow as pa

    is_mail = "body" in rows[0]
    table = pa.Table.from_pylist(rows)
    ignored = ["date"] if "date" in rows[0] and not is_mail else None
    return sf.train(table, "email" if is_mail else None, ignore=ignored)


def get_labels(rows):
    return [row["label"] for row in rows]


def compare_batches(only=""):
    print("corpus: test accuracy of one fit, and of 50 shuffled batches from nothing")
    for name, train_rows, test_rows in iter_corpora():
        if only not in name:
            continue
        fitted, rows = train_by_default(train_rows), shuffle_rows(train_rows)
        streamed = clone(fitted)
        for indices in np.array_split(np.arange(len(rows)), BATCH_COUNT):
            batch = [rows[index] for index in indices]
            streamed.partial_fit(batch, get_labels(batch))
        fit, stream = (100 * m.score(test_rows, get_labels(test_rows)) for m in (fitted, streamed))
        model_name = type(fitted[-1]).__name__
        print(f"{name}: {fit:.1f} {stream:.1f} ({stream - fit:+.1f}, {model_name})", flush=True)


def measure_folders():
    model = train_by_default(read_json_lines("enron-folders.train"))
    rows = sorted(read_json_lines("enron-folders.test"), key=lambda row: row["date"])
    frozen_accuracy, correct_count = model.score(rows, get_labels(rows)), 0
    for row in rows:
        correct_count += model.predict([row])[0] == row["label"]
        model.partial_fit([row], [row["label"]])
    print(f"frozen {frozen_accuracy:.1%}, learning each message {correct_count / len(rows):.1%}")


EXPERIMENTS = {
    "settings": compare_settings,
    "spam": measure_spam,
    "batches": compare_batches,
    "folders": measure_folders,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("experiments", nargs="+", choices=EXPERIMENTS)
    for experiment in parser.parse_args().experiments:
        EXPERIMENTS[experiment]()
