"""Freeze what the installed sparsefeat writes, with inputs and expected outputs.

    PYTHONPATH=tests python -m release.make_fixtures tests/release/VERSION CHECKOUT

CHECKOUT is the source tree of the installed version, from which the manual is read. A fixture that
any release directory already has is skipped, and no file is overwritten: old files are the evidence
that users' files still open. To cover a new storable type, add it to `support/catalogue.py`, or add
a case below, and run this with a new VERSION. All inputs are model-written.
"""

import csv
import io
import json
import os
import sys
import tempfile
import unicodedata
import warnings
from pathlib import Path

from release.observers import (
    FIXTURE_ROOT,
    OBSERVERS,
    compute_outputs,
    convert_to_json,
    get_case_path,
    run_command,
)
from support import catalogue
from support.code_blocks import extract_blocks, list_pages

import sparsefeat as sf

CLASSES = ["billing/refund", "billing/invoice", "technical/crash"]
WORDS = [
    ["refund", "charged", "twice", "Straße", "money"],
    ["invoice", "address", "March", "ＶＡＴ", "don’t"],
    ["crash", "export", "login", "错误", "v1.2!"],
]
# Spellings that differ only in case, padding, width or Unicode normalization form.
PLANS = ["Pro", " pro ", "Ｐｒｏ", "pro", "Free", "PRO"]
CITIES = ["Zürich", unicodedata.normalize("NFD", "Zürich"), "zürich"]
# The test split repeats two training rows, which `evaluate` must recognize by their digests.
SPLITS = {"train": range(36), "test": range(34, 43)}

# Model name: input name, then the options of `sparsefeat train`.
TRAIN_CASES = {
    "train-text": "text.csv",
    "train-tuned": "text.csv --tune",
    "train-multitask": "users.csv --user Customer --label Queue",
    "train-email": "mail",
    "train-email-user-header": "mail --user to",
    "train-email-user-directory": "mailboxes --user folder",
    "train-table": "cells.csv",
    "train-table-json": "cells.jsonl",
    "train-table-folded": "cells.csv",
    "train-table-options": "cells.csv --ignore city --type seats=text --set characters=0.3",
    "train-regression": "amounts.csv --label amount",
    "train-headerless": "headerless.tsv --no-header --label 1",
}
# Model name: input name, then the options of `sparsefeat featurize --save-model`.
FEATURIZE_CASES = {
    "featurize-steps": "text.csv --min-count 2 --select 20 --tfidf --normalize",
    "featurize-table": "cells.csv --recipe table",
    "featurize-bare": "cells.jsonl --n-features 64",
}
# Directory name: input name, then the options of `sparsefeat featurize`.
SHARD_CASES = {
    "steps": "text.csv --min-count 2 --select 20 --tfidf --normalize",
    "bare": "text.csv",
    "email": "mailboxes --user folder --recipe email",
    "table": "cells.csv --recipe table",
    "regression": "amounts.csv --label amount --recipe table",
}
# Training infers column types anew, so recipes get inputs whose types are unambiguous.
RECIPE_CASES = {
    "text": "text.csv",
    "multitask": "users.csv --user Customer --label Queue",
    "email": "mailboxes --user folder",
    "table": "plain.csv",
}


def build_row(index):
    class_index = index % 3
    words = [WORDS[class_index][index * step % 5] for step in (1, 2)]
    words += [WORDS[index // 3 % 3][index % 5], "please", WORDS[class_index][index // 5 % 5]]
    level = class_index + index // 3 % 2
    return {
        "label": CLASSES[class_index],
        "text": " ".join(words),
        "user": ["ann", "bob"][index // 3 % 2],
        "seats": None if index % 7 == 0 else 4 * class_index + index % 5,
        "tier": ["gold", "silver", "bronze", "basic"][level],
        "amount": 10.5 * level + index / 8,
        "plan": PLANS[index % 6],
        "city": CITIES[level % 3],
        "price": f"{12 + level} €",
        "discount": f"{5 * level}%",
        "balance": f"({3.5 + level})",
        "quantity": str(2.5 * level),
        "created": f"2024-0{1 + level}-15T09:30:00Z",
        "due": f"2024-0{1 + level}-20",
    }


def write_new_file(path, text):
    path = Path(path)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", newline="")


def format_table(rows, columns, header=None, delimiter=","):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, lineterminator="\n")
    writer.writerows([columns] if header is None else header)
    writer.writerows([row[column] for column in columns] for row in rows)
    return buffer.getvalue()


def format_json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def format_message(row):
    is_html = row["tier"] == "silver"
    link = f'<a href="http://{row["tier"]}.example/help">help</a>'
    body = f"<p>{row['text']}</p>{link}" if is_html else row["text"]
    return (
        "From sender@example.com Mon Jan  1 00:00:00 2024\n"
        f"From: {row['tier']}@example.com\nTo: {row['user'].title()} <{row['user']}@example.org>\n"
        f"Subject: {row['text'].split()[0]}\n"
        f"Content-Type: text/{'html' if is_html else 'plain'}; charset=utf-8\n\n"
        f"{body}\n\n"
    )


def write_inputs(split):
    rows = [build_row(index) for index in SPLITS[split]]
    cells = ["plan", "city", "price", "discount", "balance", "quantity", "created", "due", "seats"]
    columns = ["label", "text", *cells]
    records = catalogue.RECORDS if split == "train" else catalogue.RECORDS[2:8]
    labels = catalogue.LABELS if split == "train" else catalogue.LABELS[2:8]
    files = {
        "text.csv": format_table(rows, ["label", "text"]),
        "users.csv": format_table(rows, ["label", "text", "user"], [["Queue", "Text", "Customer"]]),
        "plain.csv": format_table(rows, ["label", "text", "tier", "seats"]),
        "cells.csv": format_table(rows, columns),
        "cells.jsonl": format_json_lines({key: row[key] for key in columns} for row in rows),
        "amounts.csv": format_table(rows, ["amount", *cells]),
        "headerless.tsv": format_table(rows, ["label", "text", "price", "seats"], [], "\t"),
        "records.jsonl": format_json_lines(
            record | {"label": label} for record, label in zip(records, labels, strict=True)
        ),
    }
    for row in rows:
        flat_label = row["label"].partition("/")[0]
        for name in (f"mail/{row['label']}.mbox", f"mailboxes/{row['user']}/{flat_label}.mbox"):
            files[name] = files.get(name, "") + format_message(row)
    for name, text in files.items():
        write_new_file(f"inputs/{split}/{name}", text)


def is_missing(path):
    """Return whether no release has the expected outputs of the fixture at `path`."""
    return not any(FIXTURE_ROOT.glob(f"*/{get_case_path(path)}"))


def write_case(path, input_name, **case):
    """Store the result of each observer that applies to the fixture at `path`."""
    case |= {"test_input": f"inputs/test/{input_name}", "expected": {}}
    for name, observer in OBSERVERS[path.parent.name].items():
        try:
            case["expected"][name] = convert_to_json(observer(path, case))
        except (sf.SparsefeatError, AttributeError, RuntimeError) as error:
            print(f"{path}: omitted {name}: {str(error).strip()[-110:]}")
    write_new_file(get_case_path(path), json.dumps(case, separators=(",", ":")) + "\n")


def write_model_case(path, input_name, records):
    outputs = convert_to_json(compute_outputs(sf.load(path), records))
    write_new_file(path.with_suffix(".json"), json.dumps({"records": records, "outputs": outputs}))
    write_case(path, input_name)


def read_test_records(input_name, options=()):
    """Return the test input as the records that the library's `predict` takes."""
    source = sf.read(
        f"inputs/test/{input_name}",
        users="folder" in options,
        has_header=False if "--no-header" in options else None,
        types={"seats": "text"} if "seats=text" in options else None,
    )
    return source.table().to_pylist()


def parse_cases(cases, path_pattern):
    """Yield the path, input name and options of each case that has no fixture yet."""
    for name, command_line in cases.items():
        input_name, *options = command_line.split()
        if is_missing(path := Path(path_pattern.format(name))):
            path.parent.mkdir(exist_ok=True)
            yield path, input_name, options


def write_library_models():
    for name, model in catalogue.unfitted().items():
        if is_missing(path := Path(f"models/{name}.model")):
            if not path.exists():
                sf.save(catalogue.fit(name, model), path)
            records = catalogue.records_for(name, catalogue.RECORDS[2:8])
            write_model_case(path, "records.jsonl", records)
    if is_missing(path := Path("models/categories.model")):
        fields = ["plan", "city", "price", "discount", "balance", "quantity", "created", "due"]
        words = sf.Unigram(tokenizer=sf.Tokenizer(keep_case=True, stop_words="english"))
        template = sum(map(sf.Category, fields)) + sf.Multitask(words, by=["plan", "city"])
        train_rows, test_rows = ([build_row(index) for index in SPLITS[key]] for key in SPLITS)
        model = sf.Pipeline(
            sf.Featurizer(template, keep_names=True), sf.JointClassifier(solver="perceptron")
        ).fit(train_rows, [row["label"] for row in train_rows])
        model.metadata_ = {"trained_on": "March"}
        model.save(path)
        write_model_case(path, "cells.jsonl", test_rows)
    if is_missing(path := Path("models/partial-fit.model")):
        template = sf.Unigram() + sf.Bigram() + sf.Numeric("seats")
        steps = sf.TfIdf(), sf.Normalize(), sf.Center(), sf.Scale(), sf.JointClassifier()
        rows = [build_row(index) for index in SPLITS["train"]]
        model = sf.Pipeline(sf.Featurizer(template), *steps).fit(rows, [r["label"] for r in rows])
        for text in ("parcel", "parcel lost", "late"):
            model.partial_fit([{"text": text, "seats": 2}], ["shipping"])
        model.save(path)
        write_model_case(path, "cells.jsonl", [build_row(index) for index in SPLITS["test"]])
    if is_missing(path := Path("models/user-classes.model")):
        rows = [build_row(index) for index in SPLITS["train"]]
        model = sf.Pipeline(sf.Featurizer(sf.Multitask(sf.Unigram())), sf.JointClassifier())
        model.fit(rows, [f"{row['user']}/{row['label']}" for row in rows]).save(path)
        write_model_case(path, "cells.jsonl", [build_row(index) for index in SPLITS["test"]])


def write_command_models():
    for path, input_name, options in parse_cases(TRAIN_CASES, "models/{}.model"):
        run_command("train", f"inputs/train/{input_name}", *options, "-o", path)
        write_model_case(path, input_name, read_test_records(input_name, options))
    for path, input_name, options in parse_cases(FEATURIZE_CASES, "models/{}.model"):
        with tempfile.TemporaryDirectory() as directory:
            output = ["-o", Path(directory, "matrix.npz"), "--save-model", path]
            run_command("featurize", f"inputs/train/{input_name}", *options, *output)
        write_model_case(path, input_name, read_test_records(input_name, options))


def write_shards():
    for path, input_name, options in parse_cases(SHARD_CASES, "shards/{}"):
        run_command("featurize", f"inputs/train/{input_name}", *options, "-o", f"{path}/", "-j", 1)
        write_case(path, input_name, train_arguments=[str(path)])
        model_path = Path(f"models/train-shards-{path.name}.model")
        run_command("train", path, "-o", model_path)
        write_model_case(model_path, input_name, read_test_records(input_name, options))
    featurizer = sf.Featurizer(sf.Unigram(), keep_names=True)
    centered = sf.Pipeline(featurizer, sf.DropConflicts(), sf.Center(), sf.JointClassifier())
    if is_missing(path := Path("shards/centered")):
        sf.featurize_corpus("inputs/train/text.csv", centered, path, shard_bytes=700, n_jobs=1)
        write_case(path, "text.csv", train_arguments=[str(path)])
    if is_missing(path := Path("shards/named")):
        bodies = [
            "a,spam,Cheap pills\nb,spam,Cheap watches",
            "č,ham,Lunch today?\nd,,Pills with lunch",
        ]
        for number, body in enumerate(bodies, 1):
            write_new_file(f"inputs/test/named/{number}.csv", f"id,label,text\n{body}")
        if not path.exists():
            stages = sf.Pipeline(sf.Featurizer(keep_names=True), sf.PruneRare(), sf.Normalize("l1"))
            sf.featurize_corpus("inputs/test/named", stages, path, shard_bytes=70)
        write_case(path, "named", train_arguments=[str(path)])


def write_recipes():
    for path, input_name, options in parse_cases(RECIPE_CASES, "recipes/{}.toml"):
        write_new_file(path, run_command("recipe", path.stem))
        arguments = [f"inputs/train/{input_name}", *options, "--recipe", str(path)]
        write_case(path, input_name, train_arguments=arguments)


def write_manual(checkout):
    for page in list_pages(checkout):
        blocks = [f"```{language}\n{code}```\n" for language, code in extract_blocks(page)]
        if blocks:
            # The suffix keeps formatters away from the code.
            write_new_file(f"manual/{page.relative_to(checkout)}.txt", "\n".join(blocks))


if __name__ == "__main__":
    release_directory, checkout = (Path(argument).resolve() for argument in sys.argv[1:])
    (release_directory / "models").mkdir(parents=True, exist_ok=True)
    os.chdir(release_directory)
    warnings.simplefilter("ignore", sf.SparsefeatWarning)
    for split in SPLITS:
        write_inputs(split)
    write_manual(checkout)
    write_library_models()
    write_command_models()
    write_shards()
    write_recipes()
