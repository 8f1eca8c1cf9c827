"""Validate JSON values against ``TypedDict`` schemas, with extra keys forbidden."""

from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict


def find_schema_errors(value, schema, path="$"):
    """Return one message for each missing key, extra key and value of the wrong type."""
    origin, arguments = get_origin(schema), get_args(schema)
    if schema is Any:
        return []
    if origin in (Union, UnionType):
        errors = [find_schema_errors(value, option, path) for option in arguments]
        return errors[0] if all(errors) else []
    if origin is Literal:
        return [] if value in arguments else [f"{path}: expected {schema}, got {value!r}"]
    expected_type = dict if is_typeddict(schema) else origin or schema
    if type(value) is not expected_type and (expected_type, type(value)) != (float, int):
        return [f"{path}: expected {expected_type.__name__}, got {value!r:.40}"]

    errors, children = [], []
    if is_typeddict(schema):
        fields = get_type_hints(schema)
        errors += [f"{path}.{key}: missing" for key in schema.__required_keys__ - value.keys()]
        errors += [f"{path}.{key}: not in the schema" for key in value.keys() - fields.keys()]
        children = [(key, item, fields[key]) for key, item in value.items() if key in fields]
    elif origin is dict:
        children = [(key, item, arguments[1]) for key, item in value.items()]
    elif origin is list:
        children = [(index, item, arguments[0]) for index, item in enumerate(value)]
    for key, item, item_schema in children:
        errors += find_schema_errors(item, item_schema, f"{path}.{key}")
    return errors
