"""Encode and read the JSON files of a registry."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from textcls_spark.errors import TextclsError
from textcls_spark.runtime.progress import log
from textcls_spark.storage.storage import MissingFileError, Storage, StorageError


class CorruptRegistryError(TextclsError):
    """A registry file is not valid JSON, or does not match its checksum."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path} {problem}.")
        self.path = path


class DamagedFiles:
    """The damaged files that a run could do without."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def skip_if_damaged(self, path: str) -> Iterator[None]:
        """Suppress and record the errors of parsing ``path``. An I/O failure is not damage."""
        try:
            with report_damage(path):
                yield
        except CorruptRegistryError as error:
            message = f"Skipped a damaged file: {error.path}."
            if message not in self.messages:
                self.messages.append(message)
                log.warning("%s", message)


@contextmanager
def report_damage(path: str) -> Iterator[None]:
    """Raise ``CorruptRegistryError`` if the block finds that ``path`` has the wrong structure."""
    try:
        yield
    except MissingFileError:
        raise CorruptRegistryError(path, "is missing; restore it") from None
    except StorageError:
        raise
    except (AttributeError, KeyError, OSError, TypeError, ValueError):
        raise CorruptRegistryError(path, "is damaged; restore it") from None


def encode_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, indent=1, allow_nan=False).encode() + b"\n"


def read_json(storage: Storage, path: str) -> Any:
    """Return the parsed content of ``path``, or None if the file does not exist."""
    try:
        return json.loads(storage.read_bytes(path))
    except MissingFileError:
        return None
    except (json.JSONDecodeError, UnicodeDecodeError):
        raise CorruptRegistryError(path, "is not valid JSON; restore it") from None
