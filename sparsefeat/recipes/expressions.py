"""A recipe's expressions. They have Python syntax, and are interpreted from the AST, never run."""

import ast
import inspect
import warnings
from annotationlib import Format
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sparsefeat import limits
from sparsefeat.errors import LimitError, SparsefeatError, SpecError, suggest_name
from sparsefeat.storage.types import ESTIMATORS, get_stored_class
from sparsefeat.templates import registry
from sparsefeat.templates.base import Sum, Template

EMPTY_TEMPLATE = Sum(())
# The classes that a model file can store, except those that the recipe itself builds.
_CLASSES = {*ESTIMATORS, "Hierarchy", "Tokenizer"} - {"Pipeline", "Featurizer", "HashingVectorizer"}


@dataclass(frozen=True)
class RecipeValue:
    """A value in a recipe file. A string is an expression; anything else is a literal.

    `locate(n)` formats the file and the line that is `n` lines into the value.
    """

    value: Any
    locate: Callable[[int], str]


class RoleColumns(tuple[str, ...]):
    """The columns that a role such as TEXT stands for."""


class ExpressionEvaluator:
    """Builds values from entries, with the recipe's definitions and the input's roles."""

    def __init__(self, definitions: Mapping[str, RecipeValue], roles: Mapping[str, Sequence[str]]):
        self._definitions, self._roles = definitions, roles
        self._definition_stack: list[str] = []
        self._depth = self._term_count = 0
        self._located_error: Exception | None = None
        self.used_names: set[str] = set()

    def evaluate(self, entry: RecipeValue) -> Any:
        with self._enter_term(entry, 0):
            if not isinstance(entry.value, str):
                self._count_literal(entry.value)
                return entry.value
            return self._evaluate_node(self._parse_expression(entry), entry)

    @contextmanager
    def _enter_term(self, entry: RecipeValue, line: int) -> Iterator[None]:
        """Count one term against the limits, and prefix an error with its innermost location."""
        self._depth += 1
        try:
            self._count_terms(1)
            yield
        except (SparsefeatError, ValueError, TypeError, OverflowError) as error:
            if error is self._located_error:
                raise
            error_type = LimitError if isinstance(error, LimitError) else SpecError
            self._located_error = error_type(f"{entry.locate(line)}: {error}")
            raise self._located_error from error
        finally:
            self._depth -= 1

    def _count_terms(self, terms: int, extra_depth: int = 0) -> None:
        self._term_count += terms
        if self._depth + extra_depth > limits.RECIPE_DEPTH:
            raise _make_depth_error()
        if self._term_count > limits.RECIPE_TERMS:
            raise LimitError(
                f"With its definitions expanded, the recipe has over {limits.RECIPE_TERMS:,} terms."
            )

    def _count_literal(self, value: Any, depth: int = 0) -> None:
        self._count_terms(1, depth)
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                self._count_literal(item, depth + 1)

    def _parse_expression(self, entry: RecipeValue) -> ast.expr:
        try:
            with warnings.catch_warnings(action="ignore"):
                # Parentheses let an expression span several lines.
                return ast.parse(f"({entry.value}\n)", mode="eval").body
        except RecursionError, MemoryError:
            raise _make_depth_error() from None
        except SyntaxError as error:
            if "too many nested" in error.msg:
                raise _make_depth_error() from None
            with self._enter_term(
                entry, min((error.lineno or 1) - 1, entry.value.rstrip().count("\n"))
            ):
                raise SpecError(f"Invalid expression: {error.msg.rstrip('.?')}.") from None

    def _evaluate_node(self, node: ast.expr, entry: RecipeValue) -> Any:
        def evaluate_all(nodes: Iterable[Any]) -> list[Any]:
            return [self._evaluate_node(child, entry) for child in nodes]

        with self._enter_term(entry, node.lineno - 1):
            match node:
                case ast.Constant(value=str() | int() | float() | None):
                    return node.value
                case ast.UnaryOp(op=ast.USub()):
                    return _multiply_factors([-1, self._evaluate_node(node.operand, entry)])
                case ast.List() | ast.Tuple():
                    return (list if isinstance(node, ast.List) else tuple)(evaluate_all(node.elts))
                case ast.Dict() if None not in node.keys:
                    return dict(
                        zip(evaluate_all(node.keys), evaluate_all(node.values), strict=True)
                    )
                case ast.BinOp(op=ast.Add()):
                    return _add_templates(
                        self._evaluate_node(child, entry) for child in _list_operands(node)
                    )
                case ast.BinOp(op=ast.Mult()):
                    return _multiply_factors(evaluate_all(_list_operands(node)))
                case ast.Name() | ast.Attribute():
                    return self._resolve_name(_get_dotted_name(node))
                case ast.Call() if len({k.arg for k in node.keywords} - {None}) == len(
                    node.keywords
                ):
                    factory = _get_factory(_get_dotted_name(node.func))
                    keywords = {
                        str(k.arg): self._evaluate_node(k.value, entry) for k in node.keywords
                    }
                    for keyword, (name, value) in zip(node.keywords, keywords.items(), strict=True):
                        with self._enter_term(entry, keyword.lineno - 1):
                            _check_argument(factory, name, value)
                    return self._call_factory(factory, evaluate_all(node.args), keywords)
            raise _make_syntax_error()

    def _resolve_name(self, name: str) -> Any:
        self.used_names.add(name)
        if name in self._roles:
            return RoleColumns(self._roles[name])
        if name not in self._definitions:
            if name in _list_factory_names():
                raise SpecError(f"{name} must be called: {name}(...).")
            known = [*self._definitions, *self._roles, "True", "False", "None"]
            raise SpecError(
                f"{name!r} is not defined, and a column's name needs quotes. "
                f"{suggest_name(name, known)}"
            )
        if name in self._definition_stack:
            raise SpecError(f"{name!r} is defined in terms of itself.")
        self._definition_stack.append(name)
        value = self.evaluate(self._definitions[name])
        self._definition_stack.pop()
        return value

    def _call_factory(self, factory: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if any(isinstance(v, RoleColumns) and not v for v in (*arguments[1:], *keywords.values())):
            raise SpecError("The input has no column for this role. Name one with user= or text=.")
        if not (arguments and isinstance(arguments[0], RoleColumns)):
            return factory(*arguments, **keywords)
        return _add_templates(
            factory(column, *arguments[1:], **keywords) for column in arguments[0]
        )


def _list_operands(node: ast.BinOp) -> list[ast.expr]:
    """Return the operands of `a + b + c`, which counts as one level of nesting."""
    right_operands: list[ast.expr] = []
    left: ast.expr = node
    while isinstance(left, ast.BinOp) and type(left.op) is type(node.op):
        right_operands.append(left.right)
        left = left.left
    return [left, *reversed(right_operands)]


def _add_templates(terms: Iterable[Any]) -> Template:
    operands: list[Template] = []
    n_blocks = 0
    for term in terms:
        if not isinstance(term, Template):
            raise SpecError(f"+ joins templates, and {term!r:.60} is not a template.")
        n_blocks += len(term.blocks())
        if n_blocks > limits.TEMPLATE_BLOCKS:
            raise LimitError(f"This sum has over {limits.TEMPLATE_BLOCKS:,} blocks.")
        operands += term.operands if isinstance(term, Sum) else [term]
    return operands[0] if len(operands) == 1 else Sum(tuple(operands))


def _multiply_factors(factors: Sequence[Any]) -> Any:
    weight, product = 1.0, None
    templates = [factor for factor in factors if isinstance(factor, Template)]
    if len(templates) > limits.RECIPE_DEPTH:
        raise _make_depth_error()
    for factor in factors:
        if isinstance(factor, Template):
            product = factor if product is None else product * factor
        elif isinstance(factor, int | float):
            weight *= factor
        else:
            raise SpecError(f"* takes templates and numbers, and {factor!r:.60} is neither.")
    if product is None:
        return int(weight) if all(isinstance(factor, int) for factor in factors) else weight
    if not weight or EMPTY_TEMPLATE in templates:
        return EMPTY_TEMPLATE
    return product if weight == 1 else weight * product


def _get_dotted_name(node: ast.expr) -> str:
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        raise _make_syntax_error()
    return ".".join([node.id, *reversed(names)]).removeprefix("sf.")


def _list_factory_names() -> list[str]:
    return [*sorted(_CLASSES), *(listing.name for listing in registry.available())]


def _get_factory(name: str) -> Any:
    if name in _CLASSES:
        return get_stored_class(name)
    try:
        if name not in ("Sum", "Product", "Weighted"):
            return registry.lookup(name)
    except SpecError:
        if name in _list_factory_names():
            raise
    plugin = (
        " A plugin's package must be installed, or its file imported first." if "." in name else ""
    )
    raise SpecError(
        f"There is no template, step or model {name!r}. "
        f"{suggest_name(name, _list_factory_names())}{plugin}"
    )


def _check_argument(factory: Any, name: str, value: Any) -> None:
    parameters = inspect.signature(factory, annotation_format=Format.FORWARDREF).parameters
    if name not in parameters and all(p.kind is not p.VAR_KEYWORD for p in parameters.values()):
        raise SpecError(
            f"{factory.__name__} has no argument {name!r}. {suggest_name(name, parameters)}"
        )
    is_flag = name in parameters and isinstance(parameters[name].default, bool)
    if is_flag and value not in (True, False):
        raise SpecError(f"{name} must be True or False, not {value!r:.60}.")
    if name == "function" and value is not None:
        raise SpecError("A recipe cannot contain functions. Make it a plugin, and name that.")


def _make_depth_error() -> LimitError:
    return LimitError(f"A recipe may nest at most {limits.RECIPE_DEPTH} levels deep.")


def _make_syntax_error() -> SpecError:
    return SpecError(
        "A recipe may contain only names, calls, numbers, strings, lists, dicts, + and *."
    )
