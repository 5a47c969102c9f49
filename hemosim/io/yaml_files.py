"""YAML as people type it, within limits on nesting and size."""

import re
from collections.abc import Hashable
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from hemosim.errors import InputError
from hemosim.io.text import read_text

# Chosen far above any real file. Aliases could otherwise unfold a small one without bound.
MAX_DEPTH = 20
MAX_VALUES = 500_000


class _Loader(yaml.CBaseLoader):
    """Leaves every scalar as text, for a schema to convert: `007` and `no` stay what they are."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        _check_keys(node)
        mapping = super().construct_mapping(node, deep)
        # The base loader knows nothing of merge keys. One in quotes is only text.
        merges = any(key.value == "<<" and not key.style for key, _ in node.value)
        merged = mapping.pop("<<") if merges else {}
        if not isinstance(merged, dict):
            raise _error_at(node, "<< takes one mapping")
        return merged | mapping

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list[Any]:
        if node.flow_style:
            _check_commas(node)
        return super().construct_sequence(node, deep)


def _error_at(place: yaml.Node | yaml.Event, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=place.start_mark)  # type: ignore[arg-type]


def _check_keys(node: yaml.MappingNode) -> None:
    """Refuse what YAML would accept in silence, with another meaning than was intended."""
    seen = set()
    for key, value in node.value:
        name = str(key.value)
        has_no_value = value.value == "" and not value.style  # "" in quotes is a value
        if node.flow_style and has_no_value and (slip := _slip_in_braces(name)):
            raise _error_at(key, slip)
        if name in seen:
            raise _error_at(key, f"{name} is given twice")
        seen.add(name)


def _check_commas(node: yaml.SequenceNode) -> None:
    """YAML reads [200,5, 900,5] as four numbers. Uneven spacing gives the decimal commas away."""
    if not all(re.fullmatch(r"-?\d+", str(item.value)) for item in node.value):
        return
    is_spaced = {
        second.start_mark.column - first.end_mark.column > 1
        for first, second in pairwise(node.value)
        if first.end_mark.line == second.start_mark.line
    }
    if len(is_spaced) > 1:
        raise _error_at(
            node,
            "every comma in brackets ends a value; use decimal points, and space the commas alike",
        )


def _slip_in_braces(key: str) -> str | None:
    """YAML reads {a: 1,9} and {a:70} as having the keys `9` and `a:70`, with no value."""
    if re.match(r"\d", key):
        return f"the comma before {key[:20]} ends a value in braces; use a decimal point"
    if ":" in key:
        return f"{key[:40]} needs a space after its colon"
    return None


def _check_extent(text: str) -> None:
    """Bound nesting and size before building anything; an alias counts as what it stands for."""
    opened: list[tuple[str | None, int]] = []  # each open collection's anchor, and `total` there
    sizes: dict[str | None, int] = {}  # by anchor
    total = 0
    for event in yaml.parse(text, _Loader):
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        if len(opened) > MAX_DEPTH or total > MAX_VALUES:
            raise _error_at(event, f"past the limit of {MAX_DEPTH} levels or {MAX_VALUES} values")


def read_yaml(path: str | Path) -> dict[str, Any]:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, path: str | Path) -> dict[str, Any]:
    """A YAML mapping, with every scalar as text."""
    # Text pasted from a web page has these, and YAML does not take them for spaces.
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    try:
        _check_extent(text)
        content = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        source = "".join(text.split("\n")[line - 1 : line])  # empty past the end
        tabbed = source.lstrip(" ").startswith("\t")
        cause = "indent with spaces, not tabs" if tabbed else error.problem
        raise InputError(f"{path}: line {line}: {cause}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected lines of `key: value`")
    return content
