"""Catalog tables: ``table:db.name``, optionally followed by ``where CONDITION``."""

import re
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from textcls_spark.engine.corpus import Engine
from textcls_spark.engine.session import TEMPORARY_SESSION_PROPERTY
from textcls_spark.errors import InputError
from textcls_spark.storage.storage import Storage

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from textcls_spark.engine.spark import SparkEngine

FILE_BASED_PROVIDERS = ("parquet", "orc", "json", "csv", "text", "hive")
TABLE_PATTERN = re.compile(
    r"table:\s*([\w.`-]+)(?:\s+where\s+(.+?))?\s*", re.IGNORECASE | re.DOTALL
)
# A value has no quote, escape or ${variable}, so it is a safe SQL literal as it stands.
PARTITION_TERM = r"""`?(\w+)`?\s*==?\s*('[^'"\\$]+'|"[^'"\\$]+"|[0-9]+)"""
PARTITION_PATTERN = re.compile(rf"{PARTITION_TERM}(?:\s+and\s+{PARTITION_TERM})*", re.IGNORECASE)
NO_METASTORE_HINT = (
    "The session has no metastore; to use one, run "
    "./spark-submit.sh --conf spark.sql.catalogImplementation=hive COMMAND."
)


def require_spark_engine(engine: Engine) -> "SparkEngine":
    from textcls_spark.engine.spark import SparkEngine

    if not isinstance(engine, SparkEngine):
        raise InputError("Catalog tables and non-local files require Spark; set --master.")
    return engine


def quote_identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def is_table(path: str) -> bool:
    return path.startswith("table:")


def parse_table(path: str) -> tuple[list[str], str | None]:
    """Return the components of the table name, and the ``where`` condition or None."""
    if not (match := TABLE_PATTERN.fullmatch(path)):
        raise InputError(f"{path!r} is not a table; write table:db.name, then where CONDITION.")
    return match[1].replace("`", "").split("."), match[2]


def parse_partition(path: str) -> dict[str, str]:
    """Return the SQL literal of each column in an output's ``where``; empty for a whole table."""
    condition = parse_table(path)[1]
    if condition is None:
        return {}
    terms = re.findall(PARTITION_TERM, condition)
    literals = {name.lower(): literal.replace('"', "'") for name, literal in terms}
    if not PARTITION_PATTERN.fullmatch(condition) or len(literals) < len(terms):
        raise InputError(
            f"The condition of an output must name one partition, but is {condition!r}; "
            "write it as: where dt = '2026-03-01' and site = 'news'."
        )
    return literals


def quote_table_name(parts: list[str]) -> str:
    return ".".join(f"`{part}`" for part in parts)


def qualify_table_name(parts: list[str], spark: "SparkSession") -> str:
    """Return the canonical ``table:catalog.db.name``, so that names can be compared as strings."""
    defaults = [spark.catalog.currentCatalog(), spark.catalog.currentDatabase()]
    return "table:" + ".".join([*defaults[: max(3 - len(parts), 0)], *parts]).lower()


def lacks_metastore(path: str, spark: "SparkSession") -> bool:
    """Return whether ``path`` is in the in-memory catalog, which is spark-submit's default."""
    is_built_in = qualify_table_name(parse_table(path)[0], spark).startswith("table:spark_catalog.")
    return is_built_in and spark.conf.get("spark.sql.catalogImplementation") == "in-memory"


def require_persistent_catalog(path: str, spark: "SparkSession") -> None:
    """Raise ``InputError`` if the table ``path`` would be forgotten before anyone can read it."""
    if lacks_metastore(path, spark) and spark.conf.get(TEMPORARY_SESSION_PROPERTY, "") == "true":
        raise InputError(f"{path} would be lost when the command exits. {NO_METASTORE_HINT}")


class CatalogTable(NamedTuple):
    frame: "DataFrame"
    name: str
    directory: str | None
    is_file_based: bool  # if true, the rows change only when the files do


def read_table(path: str, storage: Storage) -> CatalogTable:
    from pyspark.errors import PySparkException

    parts, condition = parse_table(path)
    spark = storage.get_spark_session()
    try:
        frame = spark.table(quote_table_name(parts))
        frame = frame.where(condition) if condition else frame
        description = spark.sql(f"DESCRIBE TABLE EXTENDED {quote_table_name(parts)}").collect()
    except PySparkException as error:
        cause = re.split(r"[;\n]|\. ", str(error).strip())[0].rstrip(".")
        hint = (
            f" {NO_METASTORE_HINT}" if "NOT_FOUND" in cause and lacks_metastore(path, spark) else ""
        )
        raise InputError(
            f"Cannot read {path}: {cause}; check the name and the filter.{hint}"
        ) from None
    details = {row[0]: row[1] for row in description[len(frame.columns) :]}
    directory = (
        storage.qualify_path(unquote(details["Location"])) if "Location" in details else None
    )
    is_file_based = details.get("Provider", "").lower() in FILE_BASED_PROVIDERS
    return CatalogTable(frame, qualify_table_name(parts, spark), directory, is_file_based)
