"""The properties of training data that a recipe's `[when]` tables can name."""

from enum import StrEnum, auto


class Condition(StrEnum):
    """See `workflows.conditions` for the rule that detects each."""

    SINGLE_LABEL = auto()
    LABEL_SETS = auto()
    MANY_CLASSES = auto()
    USER_CLASSES = auto()
    ORDINAL_CLASSES = auto()
    NO_TEXT = auto()
    SHORT_TEXT = auto()
    LONG_TEXT = auto()
    UNSPACED_SCRIPT = auto()
    LARGE_SHARDS = auto()
