"""An input whose labels are mapped to the names of a taxonomy, and whose tags are normalized."""

import difflib
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace

import pyarrow as pa

from textcls_spark.engine.corpus import Corpus, Engine
from textcls_spark.errors import InputError
from textcls_spark.io.readers.base import Input
from textcls_spark.io.readers.columns import Columns
from textcls_spark.io.schema import EMPTY_TAG_LIST
from textcls_spark.taxonomy import NO_CLASS, TAG_SEPARATOR, Taxonomy, join_tags


@dataclass(frozen=True)
class LabelMapper:
    input_name: str
    names: Mapping[str, str]  # the class of each accepted spelling
    is_strict: bool  # whether any other label is an error
    tag_separator: str | None  # None unless a label is a list of tags

    def map_batch(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        encoded = batch["label"].dictionary_encode()
        labels = pa.array(list(map(self._map_label, encoded.dictionary.to_pylist())), pa.string())
        index = batch.schema.get_field_index("label")
        return batch.set_column(index, "label", labels.take(encoded.indices))

    def _map_label(self, label: str) -> str | None:
        if label == EMPTY_TAG_LIST:
            return None if self.tag_separator is None else NO_CLASS
        if self.tag_separator is None:
            return self._map_name(label)
        tags = re.split(f"{re.escape(self.tag_separator or TAG_SEPARATOR)}|[|｜]", label)
        return join_tags(self._map_name(tag) for tag in map(str.strip, tags) if tag)

    def _map_name(self, label: str) -> str:
        if unicodedata.normalize("NFKC", label).casefold() == NO_CLASS:  # as typed with an IME
            return NO_CLASS
        if not self.is_strict or label in self.names:
            return self.names.get(label, label)
        spellings = {name.casefold(): target for name, target in self.names.items()}
        [nearest] = difflib.get_close_matches(label.casefold(), spellings, n=1, cutoff=0)
        advice = (
            f"Did you mean {spellings[nearest]!r}? Correct it, or add it as a class or an alias."
        )
        if label.split(TAG_SEPARATOR)[0] in self.names:
            advice = "For several tags in a row, pass --multi-label."
        raise InputError(
            f"{self.input_name} has the label {label[:60]!r}, which is not in --classes. {advice}"
        )


@dataclass(frozen=True, kw_only=True)
class AliasedInput(Input):
    inner: Input
    mapper: LabelMapper

    @staticmethod
    def wrap_input(
        inner: Input, taxonomy: Taxonomy, is_strict: bool, is_multi_label: bool
    ) -> Input:
        is_strict = is_strict and bool(taxonomy)
        names = {name: name for name in taxonomy.names} | taxonomy.aliases
        separator = inner.options.settings.label_separator if is_multi_label else None
        if isinstance(inner, AliasedInput):  # the run's own settings take precedence
            own = inner.mapper
            separator = separator if own.tag_separator is None else own.tag_separator
            mapper = replace(own, names={**names, **own.names}, tag_separator=separator)
            return replace(inner, mapper=mapper)
        values = {item.name: getattr(inner, item.name) for item in fields(Input)}
        mapper = LabelMapper(inner.name, names, is_strict, separator)
        return AliasedInput(**values, inner=inner, mapper=mapper)

    def read_batches(self, engine: Engine) -> Corpus[pa.RecordBatch]:
        return self.inner.read_batches(engine).map(self.mapper.map_batch)

    def iter_columns(self) -> Iterator[Columns]:
        return self.inner.iter_columns()
