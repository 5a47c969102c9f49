"""YAML as people type it, within limits on nesting and size."""

import re
from pathlib import Path
from typing import Any

import yaml

from hemosim.errors import InputError
from hemosim.io.text import read_text

MAX_DEPTH = 20
MAX_VALUES = 500_000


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
