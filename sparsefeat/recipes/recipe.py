"""A recipe: templates, steps and model in one TOML file."""

import os
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any

from sparsefeat import limits
from sparsefeat.base.estimator import has_methods
from sparsefeat.base.step import Step
from sparsefeat.errors import LimitError, SparsefeatError, SpecError, suggest_name
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.recipes.builtin_recipes import BUILTIN_RECIPE_NAMES, read_builtin_recipe
from sparsefeat.recipes.conditions import Condition
from sparsefeat.recipes.expressions import EMPTY_TEMPLATE, ExpressionEvaluator, RecipeValue
from sparsefeat.templates.base import Template

ROLES = ("TEXT", "CATEGORIES", "NUMBERS", "DATES", "USER")
_FEATURIZER_KEYS = ("n_features", "signed", "tokenizer", "keep_names")
_DEFAULT_MODELS = {"model": "JointClassifier()", "regression_model": "RidgeRegressor()"}
_KEYS = ("template", "steps", *_DEFAULT_MODELS, *_FEATURIZER_KEYS, "define", "when", "tune")
_DEFAULT_ROLES = dict.fromkeys(ROLES, ()) | {"TEXT": ("text",), "USER": ("user",)}

type RecipeReference = str | os.PathLike[str] | Recipe


class Recipe:
    """A pipeline specification, with roles such as TEXT in place of the input's columns.

    Nothing in a recipe is run as code. An invalid recipe raises `SpecError` with its line.

    Parameters
    ----------
    text : str
        The TOML. `Recipe.load` takes a built-in recipe's name, or a path.
    name : str
        The recipe's name in error messages.

    Attributes
    ----------
    choices : dict
        For each definition that tuning may change, the values to try.
    fields, roles
        The columns that the recipe names itself, and the roles that it uses.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> recipe = sf.Recipe('''
    ... template = "Unigram(TEXT) + pairs * Bigram(TEXT)"
    ... steps = ["Normalize()"]
    ... [define]
    ... pairs = 0.5
    ... ''')
    >>> recipe.build({"TEXT": ["review"]}, settings={"pairs": 0})
    Pipeline(Featurizer(template=Unigram('review')), Normalize(), JointClassifier())
    """

    def __init__(self, text: str, name: str = "The recipe") -> None:
        if len(text.encode(errors="replace")) > limits.RECIPE_BYTES:
            raise LimitError(f"{name} is larger than {limits.RECIPE_BYTES:,} bytes.")
        self.text, self.name = text.removeprefix("\ufeff").replace("\r\n", "\n"), name
        self._document = self._parse_toml()
        self._definitions = {
            key: self._wrap_value(value, key, "define")
            for key, value in self._document.get("define", {}).items()
        }
        self.choices: dict[str, list[Any]] = self._document.get("tune", {})
        self._overrides = self._parse_overrides()
        self._check_structure()
        self.fields: list[str] = []
        self.roles: set[str] = set()
        self._check_values()

    @classmethod
    def load(cls, recipe: RecipeReference) -> Recipe:
        """Return the built-in recipe of that name, or else the one in that file."""
        if isinstance(recipe, Recipe):
            return recipe
        if recipe in BUILTIN_RECIPE_NAMES:
            return cls(read_builtin_recipe(str(recipe)), f"The recipe {recipe!r}")
        path = Path(recipe)
        if not path.exists():
            known = [*BUILTIN_RECIPE_NAMES, *map(str, path.parent.glob("*.toml"))]
            raise SpecError(
                f"There is no recipe or file {str(path)!r}. {suggest_name(path, known)}"
            )
        try:
            with path.open(encoding="utf-8") as file:
                text = file.read(limits.RECIPE_BYTES + 1)
        except UnicodeDecodeError:
            raise SpecError(f"{path} is not in UTF-8, as TOML must be. Save it as UTF-8.") from None
        except OSError as error:
            raise SpecError(f"Cannot read the recipe {path}: {error.strerror}.") from error
        return cls(text, str(path))

    def build(
        self,
        roles: Mapping[str, Sequence[str]] | None = None,
        *,
        regression: bool = False,
        settings: Mapping[str, Any] | None = None,
    ) -> Pipeline:
        """Return an unfitted pipeline.

        `roles` gives the columns for TEXT, CATEGORIES, NUMBERS, DATES and USER; by default the
        text is the field `text` and the user the field `user`. `settings` replace definitions.
        """
        role_columns = _DEFAULT_ROLES if roles is None else dict.fromkeys(ROLES, ()) | dict(roles)
        featurizer, steps, model = self._build_stages(
            self._create_evaluator(role_columns, settings or {}), regression
        )
        if featurizer.template == EMPTY_TEMPLATE:
            raise SpecError(
                f"{self._locate_key('template')}: The template has no features for this input. Its "
                "weights are 0, or it reads roles that no column has; name the text with text=."
            )
        return Pipeline(featurizer, *steps, model)

    def specialize(self, conditions: Collection[str]) -> Recipe:
        """Return this recipe with the definitions of the `[when]` tables whose conditions hold.

        >>> Recipe.load("text").specialize(["short_text"]).get_definition("characters")
        1
        """
        matches = [values for required, values in self._overrides if required <= set(conditions)]
        if not matches:
            return self
        recipe = copy(self)
        recipe._definitions = self._definitions | {k: v for m in matches for k, v in m.items()}
        recipe._overrides = []
        recipe._check_values()
        return recipe

    def evaluate_definition(self, name: str, settings: Mapping[str, Any]) -> object:
        """Return the value of a definition under `settings`, or None if it is not defined."""
        if name not in self._definitions:
            return None
        evaluator = self._create_evaluator(_DEFAULT_ROLES, settings)
        return evaluator.evaluate(self._wrap_value(name, name, "define"))

    def get_definition(self, name: str) -> object:
        """Return the unevaluated value of a definition, or None if `name` is not defined."""
        return self._definitions[name].value if name in self._definitions else None

    @property
    def is_regression_only(self) -> bool:
        """Whether the recipe's `model` predicts numbers."""
        model = self._build_model(self._create_evaluator(_DEFAULT_ROLES, {}), False)
        return not _is_classifier_type(model)

    @contextmanager
    def add_error_context(self) -> Iterator[None]:
        """Add the line to an error that quotes a string of this recipe, as one in `fit` may."""
        try:
            yield
        except SparsefeatError as error:
            quoted = re.search(r"'([^']+)'", str(error))
            pattern = quoted and rf"^[^#\n]*\(.*['\"]{re.escape(quoted[1])}\\?['\"]"
            match = pattern and re.search(pattern, self.text, re.MULTILINE)
            if not match:
                raise
            raise type(error)(f"{self._format_location(match.start())}: {error}") from error

    def _parse_toml(self) -> dict[str, Any]:
        try:
            document = tomllib.loads(self.text)
        except RecursionError:
            raise LimitError(f"{self.name} nests over {limits.RECIPE_DEPTH} levels deep.") from None
        except ValueError as error:
            raise SpecError(f"{self.name} is not valid TOML: {error}.") from None
        for key, value in document.items():
            if key not in _KEYS:
                raise SpecError(
                    f"{self._locate_key(key)}: Unknown key {key!r}. {suggest_name(key, _KEYS)}"
                )
            if key in ("define", "when", "tune") and not isinstance(value, dict):
                raise SpecError(f"{self._locate_key(key)}: {key} must be a table: [{key}].")
        return document

    def _parse_overrides(self) -> list[tuple[set[str], dict[str, RecipeValue]]]:
        """Return the conditions and the definitions of each `[when]` table, in file order."""
        overrides, known = [], list(map(str, Condition))
        for header, table in self._document.get("when", {}).items():
            location = self._format_location(max(self.text.find(header), 0))
            if not isinstance(table, dict):
                raise SpecError(f"{location}: Write a table, such as [when.short_text].")
            if unknown := [name for name in header.split() if name not in known]:
                hint = suggest_name(unknown[0], known)
                raise SpecError(f"{location}: There is no condition {unknown[0]!r}. {hint}")
            if undefined := [key for key in table if key not in self._definitions]:
                raise SpecError(f"{location}: {self._format_undefined(undefined[0])}")
            values = {key: self._wrap_value(value, key, "when") for key, value in table.items()}
            overrides.append((set(header.split()), values))
        return overrides

    def _check_structure(self) -> None:
        for key in self._definitions:
            if key in _KEYS:
                raise SpecError(f"{self._locate_key(key, 'define')}: Move {key} above [define].")
            if key in ROLES or not key.isidentifier():
                raise SpecError(
                    f"{self._locate_key(key, 'define')}: {key!r} cannot name a definition."
                )
        for key, values in self.choices.items():
            if key not in self._definitions:
                raise SpecError(f"{self._locate_key(key, 'tune')}: {self._format_undefined(key)}")
            if not (isinstance(values, list) and values):
                raise SpecError(f"{self._locate_key(key, 'tune')}: List the values to try, in [ ].")
        if "template" not in self._document:
            raise SpecError(f'{self.name} needs a line such as: template = "Unigram(TEXT)"')
        if not isinstance(self._document.get("steps", []), list):
            raise SpecError(f'{self._locate_key("steps")}: steps must be a list: ["Normalize()"].')

    def _check_values(self) -> None:
        """Build everything once, so that a typo shows before any input is read."""
        # No column can have this name, which separates roles from the fields that the recipe names.
        evaluator = self._create_evaluator(dict.fromkeys(ROLES, ("\0",)), {})
        featurizer, _, _ = self._build_stages(evaluator, False)
        assert featurizer.template is not None
        self._build_model(evaluator, True)
        self.roles = evaluator.used_names.intersection(ROLES)
        candidates = [
            self._wrap_value(v, key, "tune") for key, values in self.choices.items() for v in values
        ]
        candidates += [value for _, values in self._overrides for value in values.values()]
        for entry in (*self._definitions.values(), *candidates):
            evaluator.evaluate(entry)
        try:
            self.fields = get_template_fields(featurizer.template)
        except SparsefeatError as error:
            raise type(error)(f"{self._locate_key('template')}: {error}") from error
        self.fields = [field for field in self.fields if field != "\0"]

    def _create_evaluator(
        self, roles: Mapping[str, Sequence[str]], settings: Mapping[str, Any]
    ) -> ExpressionEvaluator:
        definitions = dict(self._definitions)
        for key, value in settings.items():
            if key not in definitions:
                raise SpecError(f"{self.name}: {self._format_undefined(key)}")
            definitions[key] = RecipeValue(value, partial("The setting {}".format, key))
        return ExpressionEvaluator(definitions, roles)

    def _build_stages(
        self, evaluator: ExpressionEvaluator, regression: bool
    ) -> tuple[Featurizer, list[Step], object]:
        document = self._document
        entry = self._wrap_value(document["template"], "template")
        template = _evaluate_as(evaluator, entry, Template, "a template, such as Unigram(TEXT)")
        options = {
            key: evaluator.evaluate(self._wrap_value(document[key], key))
            for key in _FEATURIZER_KEYS
            if key in document
        }
        entries = [self._wrap_value(step, "steps") for step in document.get("steps", ())]
        steps = [
            _evaluate_as(evaluator, e, Step | None, "a step, such as TfIdf()") for e in entries
        ]
        steps = [step for step in steps if step is not None]
        return Featurizer(template, **options), steps, self._build_model(evaluator, regression)

    def _build_model(self, evaluator: ExpressionEvaluator, regression: bool) -> Any:
        def evaluate_key(key: str) -> Any:
            entry = self._wrap_value(self._document.get(key, _DEFAULT_MODELS[key]), key)
            if not has_methods(model := evaluator.evaluate(entry), "predict"):
                raise SpecError(f"{entry.locate(0)}: This must be a model: {_DEFAULT_MODELS[key]}.")
            return model

        model = evaluate_key("model")
        if regression and ("regression_model" in self._document or _is_classifier_type(model)):
            return evaluate_key("regression_model")
        return model

    def _format_undefined(self, key: str) -> str:
        return f"{key!r} is not in [define]. {suggest_name(key, self._definitions)}"

    def _wrap_value(self, value: Any, key: str, table: str | None = None) -> RecipeValue:
        return RecipeValue(value, partial(self._locate_key, key, table, value))

    def _locate_key(
        self, key: str, table: str | None = None, value: Any = None, line: int = 0
    ) -> str:
        """Format a location by searching for the key and value; tomllib keeps no positions."""
        position = 0
        for name in filter(None, (table, key)):
            pattern = rf"^[ \t]*\[*[ \t]*[\"']?{re.escape(name)}[\"']?[ \t]*[=.\]]"
            match = re.compile(pattern, re.MULTILINE).search(self.text, position)
            position = match.start() if match else position
        if isinstance(value, str):
            starts = (self.text.find(quote + value, position) for quote in ('"', "'", "\n"))
            start = min((start + 1 for start in starts if start >= 0), default=None)
            return self._format_location(position if start is None else start, line)
        return self._format_location(position)

    def _format_location(self, position: int, line_offset: int = 0) -> str:
        number = self.text.count("\n", 0, position) + 1 + line_offset
        return f"{self.name}, line {number}"


def get_template_fields(template: Template) -> list[str]:
    atoms = (atom for block in template.blocks() for atom in block.inputs)
    return list(dict.fromkeys(field for atom in atoms for field in atom.fields))


def _evaluate_as(
    evaluator: ExpressionEvaluator, entry: RecipeValue, expected_type: Any, expected: str
) -> Any:
    value = evaluator.evaluate(entry)
    if not isinstance(value, expected_type):
        raise SpecError(f"{entry.locate(0)}: This must be {expected}, not {value!r:.60}.")
    return value


def _is_classifier_type(model: object) -> bool:
    # An unfitted instance may hide these methods, so the class is inspected.
    return any(hasattr(type(model), name) for name in ("decision_function", "predict_proba"))
