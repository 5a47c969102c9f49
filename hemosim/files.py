"""Reading files within limits, with errors that name the field, and writing them whole."""

import difflib
import json
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import chardet
import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from hemosim.errors import InputError

MAX_BYTES = 20_000_000
MAX_DEPTH = 20
MAX_VALUES = 500_000

Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    """Base of file schemas: no unknown keys, no NaN. A key's letter case does not matter."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, content: Any) -> Any:
        if not isinstance(content, dict):
            return content
        # A key that is given in two spellings keeps one of them, and is refused as unknown.
        free = {name.casefold(): name for name in cls.model_fields if name not in content}
        return {free.pop(str(key).casefold(), key): value for key, value in content.items()}


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:  # a name that no file can have
        raise InputError(f"{str(path)!r}: {error}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_BYTES // 10**6} MB")
    return content


def read_text(path: Path) -> str:
    content = read_bytes(path)
    encoding = chardet.detect(content, max_bytes=MAX_BYTES, prefer_superset=True)["encoding"]
    try:
        return content.decode(encoding or "utf-8")
    except UnicodeError:
        raise InputError(f"{path}: not text; save it as CSV, YAML or xlsx") from None


class _Loader(yaml.CBaseLoader):
    """Leaves every scalar as text, for a schema to convert: `007` and `no` stay what they are."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, value in node.value:
            if node.flow_style and value.value == "" and (slip := _slip_in_braces(str(key.value))):
                raise yaml.MarkedYAMLError(None, None, slip, key.start_mark)
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value} is given twice", key.start_mark
                )
            seen.add(str(key.value))
        mapping = super().construct_mapping(node, deep)
        merged = mapping.pop("<<", {})
        if not isinstance(merged, dict):
            raise yaml.MarkedYAMLError(None, None, "<< takes one mapping", node.start_mark)
        return merged | mapping


def _slip_in_braces(key: str) -> str | None:
    """YAML reads {a: 1,9} and {a:70} as having the keys `9` and `a:70`, with no value."""
    if re.match(r"\d", key):
        return f"the comma before {key[:20]} ends a value in braces; use a decimal point"
    if ":" in key:
        return f"{key[:40]} needs a space after its colon"
    return None


def _check_extent(text: str) -> None:
    """Bound nesting and size before building anything; an alias counts as what it stands for."""
    opened: list[tuple[Any, int]] = []
    sizes: dict[Any, int] = {}
    total = 0
    for event in yaml.parse(text, _Loader):
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if len(opened) > MAX_DEPTH or total > MAX_VALUES:
            problem = f"past the limit of {MAX_DEPTH} levels or {MAX_VALUES} values"
            raise yaml.MarkedYAMLError(None, None, problem, event.start_mark)  # type: ignore[arg-type]


def read_yaml(path: Path) -> dict[str, Any]:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: Path) -> dict[str, Any]:
    """A YAML mapping, with every scalar as text."""
    # As pasted from a page. YAML sees no space in it.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    try:
        _check_extent(text)
        content = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        tabbed = "".join(text.split("\n")[line - 1 : line]).lstrip(" ").startswith("\t")
        cause = "indent with spaces, not tabs" if tabbed else error.problem
        raise InputError(f"{path}: line {line}: {cause}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of `key: value`")
    return content


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" (did you mean {close[0]}?)" if close else ""


def listing(items: Iterable[Any], most: int = 20) -> str:
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def validated(schema: type[Model], content: Any, path: Path | str) -> Model:
    """Convert `content`, or list all that is wrong with it."""
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        lines = [
            ": ".join(filter(None, [str(path), _place(content, e["loc"]), _cause(e)]))
            for e in error.errors()
        ]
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
        named = isinstance(step, int) and isinstance(content, dict)
        parts.append(str(content.get("name", content.get("label", step)) if named else step))
    return ".".join(parts)


def _cause(error: Any) -> str:
    if error["type"] == "missing":
        return "is required"
    if error["type"] == "extra_forbidden":
        return "unknown key"
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    return f"{error['msg']}, not {str(error['input'])[:40]!r}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name that becomes `path` on success, so that readers never see half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:8]}.partial{''.join(path.suffixes[-2:])}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, allow_nan=False, ensure_ascii=False) + "\n")


def check_version(content: Any, supported: int, path: Path) -> None:
    found = content.get("format_version") if isinstance(content, dict) else None
    if found != supported:
        raise InputError(f"{path}: format_version is {found}, and this hemosim reads {supported}")


def read_json(path: Path, version: int) -> dict[str, Any]:
    """One of our own stored files."""
    try:
        content = json.loads(read_bytes(path))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path}: damaged, not JSON: {error}") from None
    check_version(content, version, path)
    return dict(content)
