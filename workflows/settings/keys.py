"""What follows from a schema: its dotted keys, Hydra's defaults, and the lines of its help."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

Schema = type[BaseModel]


def _bare(annotation: Any) -> Any:
    """Without its limits, and without `| None`."""
    if get_origin(annotation) is Annotated:
        return _bare(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        others = [each for each in get_args(annotation) if each is not NoneType]
        return _bare(others[0]) if len(others) == 1 else annotation
    return annotation


def _is_text_list(annotation: Any) -> bool:
    return get_origin(annotation) is list and _bare(get_args(annotation)[0]) is str


@dataclass(frozen=True)
class Key:
    """`name` is dotted, like `sobol.samples`."""

    name: str
    field: FieldInfo

    @property
    def options(self) -> dict[str, Schema]:
        """The schemas that a group chooses between; empty for any other key."""
        schemas = get_args(self.field.annotation) if self.field.discriminator else ()
        return {schema.model_fields["kind"].default: schema for schema in schemas}

    @property
    def nested(self) -> Schema | None:
        annotation: Any = self.field.annotation
        is_schema = isinstance(annotation, type) and issubclass(annotation, BaseModel)
        return annotation if is_schema else None

    @property
    def takes_text(self) -> bool:
        return _bare(self.field.annotation) in (str, Path)

    @property
    def takes_text_list(self) -> bool:
        return _is_text_list(_bare(self.field.annotation))

    @property
    def holds_text_lists(self) -> bool:
        """Under names that the user chooses, like `feature_sets.flow`."""
        annotation = _bare(self.field.annotation)
        return get_origin(annotation) is dict and _is_text_list(_bare(get_args(annotation)[1]))


def _own_keys(schema: Schema, prefix: str = "") -> list[Key]:
    return [Key(prefix + name, field) for name, field in schema.model_fields.items()]


def groups(schema: Schema) -> list[Key]:
    return [key for key in _own_keys(schema) if key.options]


def keys(schema: Schema, chosen: Mapping[str, list[str]], prefix: str = "") -> Iterator[Key]:
    """Every key, with those of the options that are `chosen` for a group, or else of its default."""
    for key in _own_keys(schema, prefix):
        yield key
        inner = [key.nested] if key.nested else []
        if key.options:
            names = chosen.get(key.name, [key.field.default])
            inner = [key.options[name] for name in names if name in key.options]
        for each in inner:
            yield from keys(each, chosen, f"{key.name}.")


def defaults(schema: Schema) -> dict[str, Any]:
    """As Hydra takes them. It adds the groups itself."""
    return {
        key.name: defaults(key.nested) if key.nested else _plain(key.field.default)
        for key in _own_keys(schema)
        if not key.options
    }


def _plain(default: Any) -> Any:
    return list(default) if isinstance(default, tuple) else default


def help_lines(schema: Schema, prefix: str = "") -> Iterator[str]:
    for key in keys(schema, {}, prefix):
        if key.nested or key.name.endswith(".kind"):
            continue
        default = json.dumps(key.field.default).replace('"', "")
        others = [name for name in key.options if name != key.field.default]
        comment = f"or {', '.join(others)}" if others else key.field.description
        line = f"{key.name}: {default}"
        yield f"{line:26} # {comment}" if comment else line
