"""The storage of a Spark Connect client, which has no Hadoop file system."""

from collections.abc import Sequence
from functools import cached_property

from textcls_spark.errors import InputError
from textcls_spark.storage.filesystem import FileStatus
from textcls_spark.storage.hadoop import HadoopFileSystem
from textcls_spark.storage.storage import Storage


class ConnectStorage(Storage):
    """Opens the client's files. A server's path, such as a table's, can only be compared."""

    def qualify_path(self, path: str) -> str:
        return super().qualify_path(path) if self.is_local(path) else path.rstrip("/")

    def resolve_authority(self, qualified_path: str) -> str:
        return qualified_path

    def list_statuses(self, directory: str) -> Sequence[FileStatus]:
        return super().list_statuses(directory) if self.is_local(directory) else []

    def _find_shipped_file(self, name: str) -> None:
        return None

    @cached_property
    def _is_default_local(self) -> bool:
        return True

    @cached_property
    def _hadoop_file_system(self) -> HadoopFileSystem:
        raise InputError(
            "On Spark Connect a path must be local to the client: use a table, or pass the "
            "DataFrame from spark.read."
        )
