"""Builds a configuration from TOML, ``key=value`` assignments and flag values."""

import difflib
import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from textcls_spark.config.section import Section
from textcls_spark.config.settings import Config
from textcls_spark.errors import InputError

# Spaces, quotes and punctuation from web pages and Chinese input methods.
LOOKALIKE_PATTERN = re.compile("[\xa0\u2000-\u200b\u202f\u3000\ufeff“”‘’＝，［］]")
# ``report`` is a path, so the keys of a ``report`` table are aliases of top-level settings.
REPORT_TABLE_KEYS = {"path": "report", "language": "report_language"}


def load_config(
    toml: str = "", assignments: Sequence[str] = (), values: Mapping[str, Any] | None = None
) -> Config:
    """Merge the sources; later arguments take precedence. Keys may be dotted; None is ignored."""
    try:
        tree = tomllib.loads(toml)
    except tomllib.TOMLDecodeError as error:
        hint = "; write Windows paths in 'single quotes'" if "\\" in toml else ""
        if match := LOOKALIKE_PATTERN.search(_get_error_line(toml, error)):
            hint = f"; replace its U+{ord(match[0]):04X} {unicodedata.name(match[0])} with ASCII"
        raise InputError(f"The configuration is not valid TOML: {error}{hint}.") from None
    report = ("report", tree.pop("report", None))
    for key, value in [report, *map(_parse_assignment, assignments), *(values or {}).items()]:
        if value is not None:
            _set_nested_value(tree, key.split("."), value)
    try:
        return Config.model_validate(tree)
    except ValidationError as error:
        raise InputError(_format_validation_error(error.errors()[0])) from None


def _get_error_line(toml: str, error: tomllib.TOMLDecodeError) -> str:
    line_number = re.search(r"at line (\d+)", str(error))
    return toml.split("\n")[int(line_number[1]) - 1] if line_number else ""


def _parse_assignment(assignment: str) -> tuple[str, Any]:
    key, separator, value = (part.strip() for part in assignment.partition("="))
    if not separator:
        raise InputError(f"--set takes key=value, but was given {assignment!r}.")
    if not value.startswith(("[", "{", '"', "'")):
        return key, value  # pydantic converts by field type, so the column name 01 stays a string
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value


def _set_nested_value(tree: dict[str, Any], path: list[str], value: Any) -> None:
    if path[0] == "report" and len(path) > 1:
        path = [REPORT_TABLE_KEYS.get(path[1], f"report_{path[1]}"), *path[2:]]
    for name in path[:-1]:
        tree = tree.setdefault(name, {})
        if not isinstance(tree, dict):
            raise InputError(f"The setting {name} is not a table, so it has no key {path[-1]}.")
    if isinstance(value, Mapping) and path[-1] != "classes":  # a value, not a section
        for name, item in value.items():
            _set_nested_value(tree, [path[-1], name], item)
    else:
        tree[path[-1]] = value


def iter_setting_names(section: type[Section] = Config, prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield prefix + name
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            yield from iter_setting_names(field.annotation, f"{prefix}{name}.")


def qualify_setting_name(name: str) -> str:
    """Return the dotted name of the only setting that ends in ``name``, or else ``name``."""
    matches = [key for key in iter_setting_names() if key == name or key.endswith(f".{name}")]
    return matches[0] if len(matches) == 1 else name


def _format_validation_error(error_details: Mapping[str, Any]) -> str:
    key = ".".join(map(str, error_details["loc"]))
    if error_details["type"] != "extra_forbidden":
        value = error_details["input"]
        reason = error_details["msg"].removeprefix("Value error, ")
        return f"The setting {key} cannot be {value!r}: {reason[0].lower()}{reason[1:]}."
    names = list(iter_setting_names())
    same_leaf_names = [
        name for name in names if name.rpartition(".")[2] == error_details["loc"][-1]
    ]
    suggestions = same_leaf_names or difflib.get_close_matches(key, names, n=1, cutoff=0)
    return f"There is no setting {key}. Did you mean {suggestions[0]}?"
