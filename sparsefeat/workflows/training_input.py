"""Reading records for fitting: the source, its special columns and the target."""

from dataclasses import dataclass, replace

import pyarrow as pa

from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.data.labels import build_class_resolver
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError, SpecError
from sparsefeat.io.source import Source
from sparsefeat.recipes.recipe import Recipe
from sparsefeat.workflows.column_types import find_nearly_numeric_columns
from sparsefeat.workflows.label_cells import (
    GMAIL_HEADER,
    LabelSetFormat,
    detect_label_set_format,
    resolve_label_set_format,
)
from sparsefeat.workflows.label_checks import LabelCounts
from sparsefeat.workflows.labels import count_classes, has_user_prefixes, merge_label_variants
from sparsefeat.workflows.messages import format_names, logger, report_problems
from sparsefeat.workflows.options import USER_FROM_DIRECTORY, InputOptions, Inputs, ProgressCallback
from sparsefeat.workflows.sources import (
    apply_column_types,
    list_label_names,
    open_source,
    read_table,
    resolve_user_column,
)
from sparsefeat.workflows.task import is_continuous_target, resolve_task

_HEAD_BYTES = 2**25


@dataclass(frozen=True)
class TrainingInput:
    """A source with its columns resolved, and its rows and target in memory."""

    source: Source
    options: InputOptions
    rows: pa.Table
    text_columns: list[str]
    label_columns: list[str]
    user_column: str | None
    task: str
    target: Target | None
    classes: list[str]
    label_sets: LabelSetFormat | None  # None unless the target has label sets.

    @property
    def label_column(self) -> str | None:
        return next(iter(self.label_columns), None)

    @property
    def label_counts(self) -> LabelCounts:
        counts = LabelCounts()
        if self.target is not None:
            counts.add(self.target, self.rows["id"])
        return counts


def read_training_input(
    inputs: Inputs,
    options: InputOptions,
    recipe: Recipe | None,
    task: str,
    progress: ProgressCallback | None,
    *,
    require_labels: bool = True,
    head_only: bool = False,
) -> TrainingInput:
    """Open and read the input. With `head_only`, read just enough to infer the roles and task."""
    if options.user_id is not None:
        raise SpecError("user_id= needs a fitted model. To train with users, pass user=.")
    task = resolve_task(task, recipe)
    label_type = "number" if task == "regression" else "text"
    types = {name: "text" for name in (*options.text, options.user) if name}
    fields = [*(recipe.fields if recipe else ()), *options.text]
    types |= dict.fromkeys(options.labels or ["label"], label_type)
    source = open_source(inputs, options, fields, types)
    is_layout_open = not (options.user or options.label or "users" in options.read_options)
    accepts_users = recipe is None or "USER" in recipe.roles
    if is_layout_open and accepts_users and source is not inputs and _has_user_directories(source):
        logger.info("The top-level directories are read as users, as with user='folder'.")
        options = replace(options, user=USER_FROM_DIRECTORY)
        source = open_source(inputs, options, fields, types)
    if source.kind == "mail" and not (options.label or "label" in source.columns):
        gmail_options = replace(options, labels=[GMAIL_HEADER])
        if _has_gmail_labels(gmail_source := open_source(inputs, gmail_options, fields, types)):
            logger.info("The labels are read from the header X-Gmail-Labels.")
            options, source = gmail_options, gmail_source
    texts = [source.resolve(name) for name in options.text]
    labels = _resolve_label_columns(source, options.labels, [*fields, *texts], require_labels)
    label = next(iter(labels), None)
    user = resolve_user_column(source, options.user) if options.user else None
    if not user and "user" in source.columns and "user" not in (*labels, *texts):
        user = "user"
    if reused := [name for name in labels if name in (*texts, user)]:
        raise SpecError(f"{reused[0]!r} is the label, so it cannot also be the text or the user.")
    types = {name: "text" for name in (*texts, user) if name}
    source = apply_column_types(source, types | dict.fromkeys(labels, label_type))
    label_sets = resolve_label_set_format(source, labels, options.label_separator)
    if label_sets and task == "regression":
        raise SpecError("A regression needs one number for each row, but the labels are sets.")

    def read_rows() -> tuple[pa.Table, Target | None]:
        rows = _read_head(source, label) if head_only else read_table(source, progress)
        return rows, _build_target(rows, labels, label_sets)

    rows, target = read_rows()
    if target and target.kind == "single-label" and options.label_separator is None:
        # Other labels are the names of directories or files.
        has_label_cells = options.label or not any(file.label for file in source.files)
        if has_label_cells and (label_sets := detect_label_set_format(count_classes(target))):
            target = _build_target(rows, labels, label_sets)
    if source.kind == "table" and not isinstance(inputs, Source):
        declared = map(normalize_column_name, options.read_options.get("types", ()))
        excluded = {*labels, *types, *fields, *declared}
        if names := find_nearly_numeric_columns(rows, excluded):
            # The reader reports the other cells, which become missing values.
            source = source.with_types(dict.fromkeys(names, "number"))
            rows, target = read_rows()
    may_be_continuous = task == "auto" and not label_sets
    if label and target and may_be_continuous and is_continuous_target(count_classes(target)):
        logger.info("The labels are continuous, so this is a regression; see task=.")
        # The reader applies the file's decimal mark, and reports cells that are not numbers.
        source, task = source.with_types({label: "number"}), "regression"
        rows, target = read_rows()
    classes = merge_label_variants(count_classes(target)) if target else []
    target = target and target.map_classes(build_class_resolver(classes))
    if not head_only:
        report_problems(source.problems)
    if not len(rows):
        raise InputError("The input has no rows.")
    if options.user and not head_only and rows[user].null_count == len(rows):
        raise InputError(f"No row has a value for {options.user!r}, so it cannot identify users.")
    return TrainingInput(
        source, options, rows, texts, labels, user, task, target, classes, label_sets
    )


def _build_target(
    rows: pa.Table, labels: list[str], label_sets: LabelSetFormat | None
) -> Target | None:
    if not (columns := [rows[name] for name in labels]):
        return None
    return Target.from_arrow(label_sets.parse_columns(columns) if label_sets else columns[0])


def _has_gmail_labels(source: Source) -> bool:
    batch = next(iter(source), None) if GMAIL_HEADER in source.columns else None
    return batch is not None and batch[GMAIL_HEADER].null_count < len(batch)


def _has_user_directories(source: Source) -> bool:
    """Return whether the mail is laid out as alice/ham, alice/spam, bob/ham and bob/spam."""
    labels = {file.label.casefold() for file in source.files if file.label}
    if source.kind != "mail" or not has_user_prefixes(list(labels)):
        return False
    parents = {label.partition("/")[0] for label in labels}
    return all({f"{parent}/spam", f"{parent}/junk"} & labels for parent in parents)


def _resolve_label_columns(
    source: Source, names: list[str], fields: list[str], is_required: bool
) -> list[str]:
    if names := names or [name for name in list_label_names(fields) if name in source.columns][:1]:
        return list(dict.fromkeys(map(source.resolve, names)))
    if not is_required or not source.total_bytes:
        return []
    if source.kind != "table":
        if "user" in source.columns:
            raise InputError(
                "user='folder' requires a directory for each class inside each user's."
            )
        raise InputError(
            "The input has no labels. Use a separate directory or mailbox for each class, or a "
            "table with a label column."
        )
    if source.columns[0] == "1":
        raise InputError(
            "The input has no header, so the label column is unknown. Pass its number, as in "
            "label='1', or name the columns, as in names=['label', 'text']."
        )
    raise InputError(
        "The input has no column 'label'. Name the label column with label=: one of "
        f"{format_names((name for name in source.columns if name != 'id'), 12)}."
    )


def _read_head(source: Source, label: str | None) -> pa.Table:
    """Read the first rows and, if the input is sorted by label, some of the second class."""
    batches, byte_count, labels = [], 0, set[str]()
    for batch in source:
        if label and batch[label].type in (pa.string(), pa.list_(pa.string())):
            labels.update(count_classes(Target.from_arrow(batch[label])))
        if byte_count <= _HEAD_BYTES or len(labels) > 1:
            batches.append(batch)
        byte_count += batch.nbytes
        # Roles are inferred from the cells of tables only.
        if (byte_count > _HEAD_BYTES and len(labels) != 1) or source.kind != "table":
            break
    return pa.Table.from_batches(batches, source.schema)
