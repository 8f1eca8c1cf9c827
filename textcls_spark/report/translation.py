"""Translate the page's English text. The JSON report and the stored messages stay in English.

A catalog in ``locales/`` maps English strings to translations. A key with ``{placeholders}``
matches a formatted message, so that messages stored by earlier runs are translated too. The first
matching key applies. A placeholder whose name starts with ``text`` is itself translated, and any
other is copied.
"""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files

from markupsafe import Markup

PLACEHOLDER_PATTERN = re.compile(r"\{(\w+)\}")


class Catalog:
    def __init__(self, translations: Mapping[str, str]) -> None:
        self._translations = translations
        self._patterns = [
            (_compile_key(key), translation)
            for key, translation in translations.items()
            if PLACEHOLDER_PATTERN.search(key)
        ]

    def translate_text(self, text: str) -> str:
        """Return ``text`` itself if it has no translation. Escaped markup remains markup."""
        translation = self._translate_string(str(text))
        return Markup(translation) if isinstance(text, Markup) else translation

    def _translate_string(self, text: str) -> str:
        if text in self._translations:
            return self._translations[text]
        for pattern, translation in self._patterns:
            if match := pattern.fullmatch(text):
                values = {
                    name: self._translate_string(value) if name.startswith("text") else value
                    for name, value in match.groupdict().items()
                }
                return translation.format_map(values)
        return text


@cache
def load_catalog(language: str) -> Catalog:
    if language == "en":
        return Catalog({})
    source = files("textcls_spark.report") / "locales" / f"{language}.toml"
    return Catalog(tomllib.loads(source.read_text("utf-8")))


def _compile_key(key: str) -> re.Pattern[str]:
    parts = PLACEHOLDER_PATTERN.split(key)
    return re.compile(
        "".join(
            f"(?P<{part}>.+)" if index % 2 else re.escape(part) for index, part in enumerate(parts)
        ),
        re.DOTALL,
    )
