"""The ``read`` section."""

from typing import Any, Literal, TypeAlias

from pydantic import Field, PositiveInt, field_validator

from textcls_spark.config.section import Section

Format: TypeAlias = Literal[
    "parquet", "orc", "json", "csv", "xlsx", "lines", "fasttext", "documents", "warc"
]
SEPARATOR_ALIASES = {"tab": "\t", r"\t": "\t", "space": " ", r"\x01": "\x01"}


class InputSettings(Section):
    text_column: tuple[str, ...] = ()  # concatenated if several; empty: detected by name
    label_column: str | None = None
    id_column: str | None = None
    encoding: str | None = None
    format: Format | None = None  # None: detected from each file's name and first bytes
    separator: str | None = None  # of CSV fields; None: detected
    label_separator: str = "|"  # between the tags of one row; empty: labels are literal
    json_types: bool = True  # kept JSON values keep their types; False: they are strings
    sheet: str | None = None
    max_document_megabytes: PositiveInt = Field(default=32, le=512)
    max_rejected_share: float = Field(default=0.05, ge=0, le=1)

    @field_validator("text_column", mode="before")
    @classmethod
    def _wrap_single_column(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @field_validator("separator", mode="before")
    @classmethod
    def _parse_separator(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        if not value or set(value) & set('"\r\n'):
            raise ValueError("use tab, space, or characters other than quotes and line breaks")
        return SEPARATOR_ALIASES.get(value, value)

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError:
            raise ValueError("use a name such as utf-8, gb18030, big5 or utf-16") from None
        return name
