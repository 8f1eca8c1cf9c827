"""Parse the ``classes`` setting: a TOML table for each class, or a list of names."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, StringConstraints, ValidationError

from textcls_spark.config.section import Section
from textcls_spark.errors import InputError
from textcls_spark.taxonomy import NO_CLASS, ClassDefinition, Taxonomy

TOML_LINE_PATTERN = re.compile(r"^\s*(\[|[^=\n]+=\s*[\[{\"'])", re.MULTILINE)
OTHER_FORMAT_PATTERN = re.compile(r"^[ \t]*(?:[{\"]|- |.*\S\t+\S|.*[:,][ \t\r]*$).*", re.MULTILINE)

Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Phrases = Annotated[
    tuple[Phrase, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)
]


class ClassEntry(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    description: Phrase | None = None
    keywords: Phrases = ()
    aliases: Phrases = ()
    parent: Phrase | None = None


def parse_class_file(text: str, path: str) -> Taxonomy:
    if not TOML_LINE_PATTERN.search(text):
        if match := OTHER_FORMAT_PATTERN.search(text):
            raise InputError(
                f"{path} has the line {match[0].strip()[:40]!r}, as in JSON, YAML or a table: give "
                'one name a line, or TOML with a ["CLASS"] table for each class.'
            )
        lines = map(str.strip, text.splitlines())
        return build_taxonomy([line for line in lines if line and not line.startswith("# ")], path)
    try:
        return build_taxonomy(tomllib.loads(text), path)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Use straight quotes, also in ["CLASS"].'
        ) from None


def build_taxonomy(entries: Sequence[str] | Mapping[str, Any], origin: str) -> Taxonomy:
    """``entries`` is the names, or each name's ``ClassEntry`` fields. Errors name ``origin``."""
    tables = entries if isinstance(entries, Mapping) else {name: {} for name in entries}
    definitions = [_parse_entry(name.strip(), table, origin) for name, table in tables.items()]
    if not definitions:
        raise InputError(f"{origin} lists no class: give one name a line, or a TOML table each.")
    counts = Counter(name for item in definitions for name in {item.name, *item.aliases})
    for name, count in counts.items():
        if name in ("", NO_CLASS):
            raise InputError(f"{origin} lists {name!r}, which cannot be a class or an alias.")
        if count > 1:
            raise InputError(f"{origin} uses {name!r} for {count} classes: keep it in one.")
    return Taxonomy(tuple(sorted(definitions, key=lambda item: item.name)))


def _parse_entry(name: str, table: Any, origin: str) -> ClassDefinition:
    try:
        entry = ClassEntry.model_validate(table)
    except ValidationError as error:
        details = error.errors()[0]
        raise InputError(
            f"{origin} has an invalid {'.'.join([name, *map(str, details['loc'][:1])])}: "
            f"{details['msg'].lower()}. A class is a table with the optional keys "
            f"{', '.join(ClassEntry.model_fields)}; quote a name that contains a dot."
        ) from None
    description = entry.description or name
    return ClassDefinition(name, description, entry.keywords, entry.aliases, entry.parent)
