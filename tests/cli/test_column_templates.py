"""Date, mapping and vector columns through the commands."""

import csv
import json
import random
from datetime import datetime, timedelta
from pathlib import Path

import pandas as pd
import pytest

import sparsefeat as sf

ISO = "%Y-%m-%d %H:%M"


def write_tickets(path, pattern, max_day=28, label_by="hour", seed=0):
    generator = random.Random(seed)
    with open(path, "w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "created", "label"])
        for _ in range(200):
            time = datetime(2024, generator.randint(1, 12), generator.randint(1, max_day))
            time += timedelta(
                hours=generator.choice([0, 3, 12, 15]), minutes=generator.randrange(60)
            )
            word = generator.choice(["refund", "crash"])
            label = word if label_by == "text" else "night" if time.hour < 12 else "day"
            writer.writerow(
                [f"{word} ticket {generator.randrange(30)}", f"{time:{pattern}}", label]
            )


def test_date_formats_give_the_same_model(run):
    write_tickets("test.csv", ISO, seed=1)
    predictions = []
    for pattern in (ISO, "%d/%m/%Y %H:%M", "%b %d, %Y %I:%M %p"):
        write_tickets("train.csv", pattern)
        run("train train.csv -o model")
        predictions.append(run("predict model test.csv").out)
    assert len(set(predictions)) == 1
    assert run("evaluate model test.csv --json").json["accuracy"] == 1
    frame = pd.read_csv("test.csv", parse_dates=["created"])
    assert sf.load("model").predict(frame).tolist() == frame["label"].tolist()


@pytest.mark.parametrize("pattern", ["%d %b %Y %I:%M %p", "2024-03-%d"])
def test_uninformative_dates_are_not_features(run, pattern):
    write_tickets("train.csv", pattern, label_by="text")
    assert "Dates not used" in run("train train.csv -o model").err
    assert sf.load("model")[0].plan.fields == ["text"]
    run("train train.csv -o model --set dates=1")
    assert sf.load("model")[0].plan.fields == ["text", "created"]


def test_ambiguous_dates_are_reported_and_the_setting_resolves_them(run):
    write_tickets("train.csv", "%d/%m/%Y %H:%M", max_day=12)
    assert "is ambiguous" in run("train train.csv -o model").err
    assert sf.load("model")[0].plan.fields == ["text"]
    run("train train.csv -o model --set day_first=True")
    assert "created.month=5" in sf.load("model")[0].features({"text": "", "created": "03/05/2024"})


def write_products(path, count, extra_attributes):
    records = [
        {
            "attributes": {"Color": ["red", "blue"][row % 2], "size": row, **extra_attributes},
            "embedding": [row // 2 % 2, 1],
            "label": f"c{row % 4}",
        }
        for row in range(count)
    ]
    Path(path).write_text("\n".join(map(json.dumps, records)))
    return records


def test_recipe_reads_flattened_mappings_and_vectors(run):
    Path("recipe.toml").write_text(
        """template = "KeyValue('attributes') + Vector('embedding') + Category(CATEGORIES)"
        steps = ["Scale()"]"""
    )
    write_products("train.jsonl", 40, {"box": {"code": "007"}})
    records = write_products("test.jsonl", 8, {"unseen": 1})
    labels = [record["label"] for record in records]
    run("featurize train.jsonl -o shards/ --recipe recipe.toml -j 1")
    for command in ("train shards/", "train train.jsonl --recipe recipe.toml"):
        run(f"{command} -o model")
        assert run("predict model test.jsonl").labels == labels
    model = sf.load("model")
    assert model[0].plan.fields == ["attributes", "embedding"]
    for rows in (records, pd.DataFrame(records)):
        assert model.predict(rows).tolist() == labels
    assert "attributes.color=red" in run("explain model test.jsonl").out
    assert "training" not in run("evaluate model test.jsonl").err
    assert "training" in run("evaluate model train.jsonl").err
    Path("empty.jsonl").write_text('{"attributes": {}, "embedding": [0, 1]}')
    assert "No row of the input has an entry" in run("predict model empty.jsonl").err
