"""The mapping between names in model files, which never change, and names in the code."""

# Stored name -> code name, with one entry for each renamed item; other names map to themselves.
# A class is "StoredClass". A constructor argument, fitted attribute or dataclass field is
# "StoredClass.stored_member", where a template's class is its registered name.
CODE_NAMES: dict[str, str] = {
    "ColumnMasses": "ColumnSquareSums",
    "JointClassifier.sharpness_": "inverse_temperature_",
    "Names": "FeatureNames",
}
# Stored class -> the values that keep the behavior of files written before a member was added.
ADDED_MEMBERS: dict[str, dict[str, object]] = {"Category": {"normalize": None}}


def get_code_name(stored_class: str, stored_member: str | None = None) -> str:
    """Return the code name of a stored class, or of one of its members."""
    key = stored_class if stored_member is None else f"{stored_class}.{stored_member}"
    return CODE_NAMES.get(key, key.rpartition(".")[2] if stored_member is None else stored_member)


def get_stored_name(code_name: str, stored_class: str = "") -> str:
    """Return the stored name of a class or, given `stored_class`, of one of its members."""
    keys = (key.rpartition(".") for key, name in CODE_NAMES.items() if name == code_name)
    return next((name for owner, _, name in keys if owner == stored_class), code_name)
