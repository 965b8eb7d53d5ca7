"""`sparsefeat explain`."""

from itertools import islice
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import sparsefeat as sf
from sparsefeat.cli.options import IdColumn, InputKeywords, ModelFile, add_input_options
from sparsefeat.cli.terminal import escape_text, print_message, print_table
from sparsefeat.errors import SpecError

if TYPE_CHECKING:
    from sparsefeat.workflows.mapped_source import MappedSource


@add_input_options
def explain(
    model: ModelFile,
    inputs: Annotated[
        list[str] | None,
        Argument(metavar="INPUT", help="The records to explain, or to take names from."),
    ] = None,
    features: Annotated[
        bool, Option("--features", help="Show each class's top features, named from INPUT.")
    ] = False,
    column: Annotated[
        list[int] | None,
        Option(metavar="N", help="Show the names and weights of this matrix column."),
    ] = None,
    top: Annotated[
        int, Option(metavar="N", min=1, help="The number of features for each class or record.")
    ] = 10,
    rows: Annotated[int, Option(metavar="N", min=0, help="The number of records; 0 is all.")] = 20,
    ids: Annotated[
        list[str] | None,
        Option(
            "--record", metavar="ID", help="Explain only the record with this id; may be repeated."
        ),
    ] = None,
    class_name: Annotated[
        str | None,
        Option("--class", metavar="CLASS", help="The class to show. [default: predicted]"),
    ] = None,
    against: Annotated[
        str | None, Option(metavar="CLASS", help="Explain the score margin over this class.")
    ] = None,
    by_class: Annotated[
        bool,
        Option("--by-class", help="Split each contribution between a class and its ancestors."),
    ] = False,
    id_column: IdColumn = None,
    *,
    input_options: InputKeywords,
) -> None:
    """Explain predictions, or list a model's top features."""
    from sparsefeat.workflows.explain import explain_records
    from sparsefeat.workflows.messages import report_problems
    from sparsefeat.workflows.model_input import open_model_input
    from sparsefeat.workflows.options import InputOptions

    per_record = inputs and not (features or column)
    if not per_record and (ids or against or by_class):
        raise SpecError(
            "--record, --against and --by-class need INPUT, without --features or --column."
        )
    explainer = sf.Explainer(sf.load(model))
    source, options = None, InputOptions.from_keywords(**input_options)
    if inputs:
        source = open_model_input(
            explainer.model, inputs, options, id_column=id_column, read_labels=False
        )
    if column:
        _print_columns(explainer, source, column)
    elif source is None or features:
        _print_top_features(explainer, source, top, class_name)
    else:
        explanations = explain_records(
            explainer, source, ids, label=class_name, against=against, by_class=by_class
        )
        has_negative_score = False
        for name, by_label in islice(explanations, rows or None):
            has_negative_score |= by_label[0].score < 0 and by_label[0].against is None
            tables = "\n".join(explanation.format_table(top) for explanation in by_label)
            print(f"{escape_text(name)}\n{tables}\n")
        form = explainer.form
        if has_negative_score and form.classes and not (form.is_multilabel or class_name):
            print_message(
                "A class can be predicted even if its score is negative: the other classes' scores "
                "count too. --against CLASS explains the margin over one of them."
            )
        if next(explanations, None):
            print_message(
                f"Showing the first {rows:,} record{'s' * (rows > 1)}. Pass --rows 0 for all."
            )
    if source:
        report_problems(source.problems)


def _print_top_features(
    explainer: sf.Explainer, source: MappedSource | None, top: int, class_name: str | None
) -> None:
    top_features = explainer.top_features(source, top)
    if class_name is not None:
        label = explainer.form.classes[explainer.form.get_class_index(class_name)]
        top_features = type(top_features)({label: top_features[label]})
    print(top_features)
    if not all(feature.names for ranking in top_features.values() for feature in ranking):
        print_message(
            "Columns in [brackets] have no name yet. Give --features and the training input."
        )


def _print_columns(
    explainer: sf.Explainer, source: MappedSource | None, columns: list[int]
) -> None:
    for column, names in explainer.names(source, columns).items():
        print(f"column {column}")
        if explainer.is_linear:
            weights = explainer.weights(column).items()
            weight_rows = [
                ("estimate" if label is None else label, f"{w:+.4g}") for label, w in weights
            ]
            print_table([("for", "weight"), *weight_rows])
        if names:
            print_table([("name", "rows"), *((name, f"{n:,}") for name, n in names.items())])
        else:
            print_message(
                f"No name is known for column {column}. Give the training input as INPUT."
            )
        print()
