"""Parses ``[Spark options] COMMAND [flags]`` by the rules of spark-submit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from textcls_spark.errors import InputError

VALUELESS_OPTIONS = {
    "--verbose",
    "-v",
    "--supervise",
    "--load-spark-defaults",
    "--help",
    "-h",
    "--version",
}
OPTION_TO_PROPERTY = {
    "--master": "spark.master",
    "--deploy-mode": "spark.submit.deployMode",
    "--py-files": "spark.submit.pyFiles",
    "--files": "spark.files",
    "--archives": "spark.archives",
}
PROPERTY_PATTERN = re.compile(r"^[ \t]*([^#!\s=:]+)[ \t]*[=:]?[ \t]*(.*?)\s*$", re.MULTILINE)

Option = tuple[str, str | None]


@dataclass(frozen=True)
class Arguments:
    options: tuple[Option, ...]  # passed to spark-submit
    command: str | None
    flags: tuple[str, ...]  # passed to the command

    @classmethod
    def parse(cls, argv: Sequence[str]) -> "Arguments":
        options: list[Option] = []
        remaining = list(argv)
        while remaining and remaining[0].startswith("-"):
            name, separator, value = remaining.pop(0).partition("=")
            if name in VALUELESS_OPTIONS:
                options.append((name, None))
            elif separator or remaining:
                options.append((name, value if separator else remaining.pop(0)))
            else:
                raise InputError(f"{name} needs a value, and a command must follow it.")
        return cls(tuple(options), remaining[0] if remaining else None, tuple(remaining[1:]))

    def has_option(self, *names: str) -> bool:
        return any(name in names for name, _ in self.options)

    def get_option(self, name: str) -> str | None:
        return dict(self.options).get(name)

    def get_flag_values(self, name: str) -> list[str]:
        """Return all values of the command flag ``name``, as ``name value`` or ``name=value``."""
        pairs = zip(("", *self.flags), self.flags, strict=False)
        return [
            argument if previous == name else argument.removeprefix(f"{name}=")
            for previous, argument in pairs
            if previous == name or argument.startswith(f"{name}=")
        ]

    def resolve_properties(self, properties_text: str) -> dict[str, str]:
        """Return the effective properties: named options override ``--conf``, then the file."""
        properties = dict(PROPERTY_PATTERN.findall(properties_text.replace("\\\n", "")))
        for name, value in self.options:
            if name in ("--conf", "-c") and value:
                key, _, property_value = value.partition("=")
                properties[key] = property_value
        for name, value in self.options:
            if name in OPTION_TO_PROPERTY and value:
                properties[OPTION_TO_PROPERTY[name]] = value
        return properties
