"""Loading a fitted model, and querying its featurizer, classes and input."""

import os
from dataclasses import replace

from sparsefeat.base.estimator import has_methods
from sparsefeat.data.strings import format_category
from sparsefeat.errors import SpecError
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.linear_model.classifier import LinearClassifier
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.storage import load
from sparsefeat.workflows.metadata import InputSpec, read_metadata

type Model = Pipeline | Featurizer
type ModelOrPath = Model | str | os.PathLike[str]


def load_model_if_path(model: ModelOrPath) -> Model:
    return load(model) if isinstance(model, str | os.PathLike) else model


def load_predictor(model: ModelOrPath) -> Pipeline:
    """Return a fitted pipeline that can predict, or raise `SpecError`."""
    model = load_model_if_path(model)
    if not has_methods(model, "predict"):
        raise SpecError(
            "This model only makes features: pass it to featurize as model=. "
            "Use train to create a model that predicts."
        )
    if not (isinstance(model, Pipeline) and model.is_fitted):
        raise SpecError("The model must be a fitted Pipeline to read files. Create one with train.")
    return model


def get_featurizer(model: Model) -> Featurizer:
    first_stage = model.steps[0] if isinstance(model, Pipeline) else model
    if not isinstance(first_stage, Featurizer):
        raise SpecError("This model has no Featurizer, so it reads matrices and not files.")
    return first_stage


def is_classifier(model: Model) -> bool:
    """Return whether a fitted model has classes, by scikit-learn's convention."""
    return hasattr(model, "classes_")


def is_multilabel(model: Pipeline) -> bool:
    return isinstance(model[-1], LinearClassifier) and model[-1].is_multilabel


def get_class_names(model: Model) -> list[str]:
    """Return a model's classes as strings, or the classes that `featurize` recorded."""
    if isinstance(model, Pipeline) and is_classifier(model):
        return [format_category(label) for label in model.classes_]
    return [format_category(label) for label in read_metadata(model).classes or ()]


def get_input_spec(model: Model) -> InputSpec:
    """Return the recorded spec or, for a model fitted in Python, derive one from the template."""
    featurizer = get_featurizer(model)
    is_regression = has_methods(model, "predict") and not is_classifier(model)
    if spec := read_metadata(model).input_spec:
        # A refitted pipeline may end in another kind of model.
        return replace(spec, is_regression=is_regression) if has_methods(model, "predict") else spec
    atoms = featurizer.plan.atoms
    kinds = {name: atom.kind for atom in atoms for name in atom.fields if atom.kind != "indicator"}
    text_fields = [name for name, kind in kinds.items() if kind == "text"]
    return InputSpec(
        text_fields=sorted(text_fields, key=lambda name: name in ("text", "body")),
        field_types={name: "text" for name, kind in kinds.items() if kind in ("text", "category")},
        user_field=next((atom.field for atom in featurizer.plan.user_atoms), "user"),
        is_regression=is_regression,
    )
