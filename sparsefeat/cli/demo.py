"""`sparsefeat demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import sparsefeat as sf
from sparsefeat.cli.evaluate import print_evaluation
from sparsefeat.cli.options import prepare_output_path
from sparsefeat.cli.terminal import escape_text
from sparsefeat.cli.train import print_training

_TEST_ROW_INTERVAL = 4


def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The output directory.")
    ] = Path("sparsefeat-demo"),
) -> None:
    """Train and test a classifier on the sample mailbox."""
    import shlex

    path, train, test = output / "mail.model", output / "sample-train", output / "sample-test"
    prepare_output_path(path)
    _split_sample(train, test)
    print("The sample mailbox is model-written and model-labeled: its accuracy means nothing.\n")
    model = sf.train(train)
    model.save(path)
    print_training(model, path)
    print_evaluation(sf.evaluate(model, test))
    print("\nTry next:")
    for command in (["predict", path, test], ["explain", path, test / "spam" / "fraud"]):
        print(escape_text(f"  sparsefeat {shlex.join(map(str, command))}"))


def _split_sample(train: Path, test: Path) -> None:
    from importlib.resources import as_file, files

    with as_file(files("sparsefeat.corpora") / "sample") as sample:
        messages = sorted(path for path in sample.rglob("*") if path.is_file())
        for index, message in enumerate(messages):
            destination = (train if index % _TEST_ROW_INTERVAL else test) / message.relative_to(
                sample
            )
            destination.parent.mkdir(parents=True, exist_ok=True)
            destination.write_bytes(message.read_bytes())
