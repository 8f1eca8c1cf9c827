"""Messages name command-line flags. For a Python caller, errors name keyword arguments instead."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from typing import get_args

from textcls_spark.config.loading import iter_setting_names, qualify_setting_name
from textcls_spark.config.settings import Config
from textcls_spark.errors import TextclsError

# The first two alternatives match a shell command or a quoted value, which stays as it is.
FLAG_PATTERN = re.compile(
    r"""`[^`]*`|(?<!\w)(?P<quote>['"]).*?(?P=quote)(?!\w)"""
    r"|(?<![^\s(])--set (?P<outer>'?)(?P<key>[\w.]+)=(?P<assigned>''|\w+|[^']+)(?P=outer)"
    r"|(?<![^\s(])--(?P<flag>[a-z]+(?:-[a-z]+)*)(?![\w/-]|\.\w)"
    r"(?: (?P<word>[\w./][^\s,;:]*(?<!\.)))?"
)
PYTHON_LITERALS = {"true": "True", "false": "False", "''": "''"}

_is_command_line = ContextVar("is_command_line", default=False)


@contextmanager
def keep_flag_names() -> Iterator[None]:
    """Within the context, the errors of API calls name flags."""
    token = _is_command_line.set(True)
    try:
        yield
    finally:
        _is_command_line.reset(token)


@contextmanager
def translate_flag_names(config: Config) -> Iterator[None]:
    """Rewrite the message of a ``TextclsError`` with ``replace_flags``, keeping its type."""
    try:
        yield
    except TextclsError as error:
        if not _is_command_line.get():
            error.args = (replace_flags(str(error), config),)
        raise


def replace_flags(message: str, config: Config) -> str:
    """Replace each flag that is a setting: ``--overwrite`` becomes ``overwrite=True``."""
    replaced = FLAG_PATTERN.sub(partial(_format_argument, config), message)
    return replaced if replaced == message else replaced.replace(" the flag,", " the argument,")


def _format_argument(config: Config, match: re.Match[str]) -> str:
    if key := match["key"]:
        name = key.rpartition(".")[2]
        value = PYTHON_LITERALS.get(match["assigned"], repr(match["assigned"]))
        is_unique = qualify_setting_name(name) == key
        return f"{name}={value}" if is_unique else f"**{{{key!r}: {value}}}"
    stem, word = (match["flag"] or "").replace("-", "_"), match["word"]
    keys = [key for key in iter_setting_names() if key.rpartition(".")[2] in (stem, f"{stem}_name")]
    if not keys:
        return match[0]
    key = min(keys, key=len)
    *sections, name = key.split(".")
    section = reduce(getattr, sections, config)
    value, annotation = getattr(section, name), type(section).model_fields[name].annotation
    # The word after a flag is its value if it is a choice, the configured value, or has a digit.
    known_values = *get_args(annotation), *(value if isinstance(value, tuple) else [value])
    if annotation is not bool and word and (word in known_values or re.search(r"\d", word)):
        return f"{name}={word if isinstance(value, int | float) else repr(word)}"
    return f"{name}={'True' if annotation is bool else ''}{f' {word}' if word else ''}"
