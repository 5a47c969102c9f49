"""Arguments as Hydra's grammar needs them, from arguments as people type them."""

import re

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from hemosim.errors import InputError

# Their values are text, whatever Hydra's grammar would make of a space, a bracket or an accent.
TEXT_KEYS = re.compile(
    r"out|patient|network|data|model|labels|groups|image|train|perfusion|table|simulator|target"
    r"|positive|patient_column|cluster\.(site|address|tls_\w+|account|\w*walltime|gpu_gres)"
)
TEXT_LIST_KEYS = re.compile(
    r"ignore|categorical|test|feature_sets\..+|cluster\.(modules|prologue|sbatch_options)"
)
QUOTES = ("'", '"')
# Commas inside quotes or brackets part nothing. A quote opens only at the start of an item.
_ITEM = re.compile(
    r"""\s*(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")?(?:\([^()]*\)|\[[^\[\]]*\]|\{[^{}]*\}|[^,])*"""
)


def _items(text: str) -> list[str]:
    items = []
    position = 0
    while match := position <= len(text) and _ITEM.match(text, position):
        items.append(match[0].strip())
        position = match.end() + 1
    return items


def _text(value: str) -> str:
    return value if value.startswith(QUOTES) else QuotedString(value, Quote.single).with_quotes()


def _text_list(value: str) -> str:
    """With or without its brackets."""
    inner = value[1:-1] if value.startswith("[") and value.endswith("]") else value
    return f"[{','.join(_text(item) for item in _items(inner) if item)}]"


def quoted(argument: str, sweeping: bool) -> str:
    """In a sweep, commas part the values. What Hydra still cannot read is refused by its key."""
    key, equals, value = argument.partition("=")
    if not equals or key.startswith("-"):
        return argument
    name = key.lstrip("+")
    if value != "null" and (TEXT_KEYS.fullmatch(name) or TEXT_LIST_KEYS.fullmatch(name)):
        quote = _text if TEXT_KEYS.fullmatch(name) else _text_list
        argument = f"{key}=" + ",".join(map(quote, _items(value) if sweeping else [value]))
    try:
        OverridesParser.create().parse_overrides([argument])
    except HydraException:
        raise InputError(
            f"{name}: cannot read {key}={value}; a key takes plain letters, digits and _, and a "
            "value with other signs needs quotes inside the shell's, like key=\"'a (b)'\""
        ) from None
    return argument
