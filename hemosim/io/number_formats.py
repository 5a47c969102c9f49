"""A number or date as a spreadsheet shows it (ECMA-376 Part 1, 18.8.31).

Only what identifiers use is followed: leading and trailing zeros, literal text and plain dates.
"""

import re
from datetime import date

# Quoted text, an escaped character, padding, a colour or locale, or a run of one code.
_TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|general|y+|m+|d+|.', re.IGNORECASE | re.DOTALL)
_PLAIN_LITERALS = set("$-+/():!^&'~{}<>= ")
_MONTHS = "January February March April May June July August September October November December"


def _tokens(number_format: str, negative: bool = False) -> list[str]:
    """Of the section that applies. Sections are for positive numbers, then for negative ones."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(number_format):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections[1] if negative and len(sections) > 1 else sections[0]


def _literal(token: str) -> str | None:
    """What a token prints whatever the number is; None for a code."""
    if token[0] in "_*[":  # padding, filling, or a colour or locale
        return ""
    if token[0] == '"':
        return token.strip('"')
    if token[0] == "\\":
        return token[1:]
    return token if token in _PLAIN_LITERALS else None


def is_percentage(number_format: str, value: float) -> bool:
    """Only a bare % multiplies by 100. One in quotes is a label."""
    return "%" in _tokens(number_format, value < 0)


def label(number_format: str, value: float) -> str:
    """The literal text of a format, such as a unit."""
    tokens = _tokens(number_format, value < 0)
    return "".join(_literal(token) or "" for token in tokens).strip()


def in_full(value: float) -> str:
    """To the 15 digits that a spreadsheet keeps; a whole number has no exponent."""
    return str(int(value)) if value % 1 == 0 and abs(value) < 1e21 else f"{value:.15g}"


def shown_number(number_format: str, value: float) -> str | None:
    """None where the format has codes that are not followed."""
    tokens = _tokens(number_format)
    codes = "".join(token for token in tokens if _literal(token) is None)
    if codes.casefold() in ("general", "@"):
        literals = map(_literal, tokens)
        return "".join(in_full(value) if literal is None else literal for literal in literals)
    match = re.fullmatch(r"(?P<whole>[#,]*0*)(?:\.(?P<decimals>0+))?", codes)
    if not match or not codes.strip(",") or value < 0:
        return None
    places = len(match["decimals"] or "")
    width = match["whole"].count("0") + (places + 1 if places else 0)
    grouping = "," if "," in codes else ""
    return _fill_codes(tokens, f"{value:0{width}{grouping}.{places}f}")


def _fill_codes(tokens: list[str], number: str) -> str:
    """Codes are filled from the right, and the first takes whatever digits are left."""
    digits = list(number)
    first = next(index for index, token in enumerate(tokens) if _literal(token) is None)
    parts = []
    for index in reversed(range(len(tokens))):
        if (literal := _literal(tokens[index])) is not None:
            parts.append(literal)
        elif index == first:
            parts.append("".join(digits))
        elif digits:
            parts.append(digits.pop())
    return "".join(reversed(parts)).strip()


def shown_date(number_format: str, day: date) -> str | None:
    """None where the format has a time of day, or other codes that are not followed."""
    month = _MONTHS.split()[day.month - 1]
    fields = {
        "yyyy": f"{day.year:04}",
        "yy": f"{day.year % 100:02}",
        "mmmm": month,
        "mmm": month[:3],
        "mm": f"{day.month:02}",
        "m": str(day.month),
        "dd": f"{day.day:02}",
        "d": str(day.day),
        ".": ".",
        ",": ",",
    }
    parts = [fields.get(token.casefold(), _literal(token)) for token in _tokens(number_format)]
    return None if None in parts else "".join(map(str, parts))
