"""The classes that the user defined, with their aliases and parents."""

from collections.abc import Iterable
from dataclasses import dataclass

NO_CLASS = "(none)"  # the label of a row that belongs to no class
TAG_SEPARATOR = "|"  # inside the package, a row's tags are one label: sorted, and joined by this


@dataclass(frozen=True)
class ClassDefinition:
    name: str
    description: str
    keywords: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    parent: str | None = None


@dataclass(frozen=True)
class Taxonomy:
    """It is empty without a classes file."""

    definitions: tuple[ClassDefinition, ...] = ()  # sorted by name

    def __bool__(self) -> bool:
        return bool(self.definitions)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(definition.name for definition in self.definitions)

    @property
    def aliases(self) -> dict[str, str]:
        """The class name of each alias."""
        return {alias: item.name for item in self.definitions for alias in item.aliases}

    @property
    def parents(self) -> dict[str, str]:
        """The parent of each class that has one."""
        return {item.name: item.parent for item in self.definitions if item.parent}


def split_tags(label: str | None) -> list[str]:
    """Return the tags of a multi-label row: none for ``NO_CLASS`` or a blank."""
    return label.split(TAG_SEPARATOR) if label and label != NO_CLASS else []


def join_tags(tags: Iterable[str]) -> str:
    return TAG_SEPARATOR.join(sorted(set(tags) - {NO_CLASS})) or NO_CLASS
