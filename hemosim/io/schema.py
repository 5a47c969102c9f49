"""Schemas of files and settings, with errors that name the field and the cause."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from hemosim.errors import InputError

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails

SchemaT = TypeVar("SchemaT", bound=BaseModel)
Seed = Annotated[int, Field(ge=0, lt=2**32)]  # what every generator that we seed accepts


def key(default: object, description: str | None = None) -> Any:
    """A setting's default, and its line of help."""
    return Field(default, description=description)


class Strict(BaseModel):
    """Base of file schemas: no unknown keys, no NaN. A key's letter case does not matter."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, content: object) -> object:
        if not isinstance(content, dict):
            return content
        # A key that is given in two spellings keeps one of them, and is refused as unknown.
        free = {name.casefold(): name for name in cls.model_fields if name not in content}
        return {free.pop(str(key).casefold(), key): value for key, value in content.items()}


def validated(schema: type[SchemaT], content: object, path: Path | str) -> SchemaT:
    """Convert `content`, or list all that is wrong with it."""
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        lines = []
        for details in error.errors():
            parts = [str(path), _place(content, details["loc"]), _cause(details)]
            lines.append(": ".join(part for part in parts if part))
        raise InputError("\n".join(lines)) from None


def _place(content: Any, location: tuple[int | str, ...]) -> str:
    """A dotted path, in which list items go by their name or label."""
    parts = []
    for step in location:
        if isinstance(content, dict) and step == content.get("kind") and step not in content:
            continue  # the tag of a union
        try:
            content = content[step]
        except (KeyError, IndexError, TypeError):
            content = None
        if isinstance(step, int) and isinstance(content, dict):
            parts.append(str(content.get("name", content.get("label", step))))
        else:
            parts.append(str(step))
    return ".".join(parts)


def _cause(error: "ErrorDetails") -> str:
    if error["type"] == "missing":
        return "is required"
    if error["type"] == "extra_forbidden":
        return "unknown key"
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    return f"{error['msg']}, not {str(error['input'])[:40]!r}"
