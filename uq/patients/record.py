"""One patient's cells as values by key, with the faults and remarks that reading them gives."""

from typing import Any

from hemosim.errors import suggestion
from hemosim.io import cells
from uq.patients import fields, words
from uq.patients.fields import FIELDS, OPERATED_SIDE
from uq.patients.readers import Interpreted
from uq.patients.report import phrases


def _subject(key: str) -> str:
    """What a key is about, for a remark."""
    group, _, rest = key.partition(".")
    name = rest.partition(".")[0]
    if group == "stenoses":
        return f"{name} carotid"
    return phrases.artery(name) if name else group


def _is_empty(key: str, text: str) -> bool:
    if key == "id":  # an ID such as NA is a name
        return not text
    return cells.is_blank(text) if key == "notes" else words.is_unknown(text)


class Record:
    """`values`, `texts` and `faults` go by keys of left and right, however they were entered."""

    def __init__(self, texts: dict[str, str]) -> None:
        self.values: dict[str, Any] = {}  # each of the type that its field's reader returns
        self.texts: dict[str, str] = {}
        self.faults: dict[str, str] = {}
        self.remarks: list[str] = []
        self.entered_as: dict[str, str] = {}
        side = words.side(texts.get(OPERATED_SIDE, ""))
        for entered, text in texts.items():
            key = fields.absolute(entered, side or "left")
            empty = _is_empty(key, text)
            self.entered_as.setdefault(key, entered)
            if key not in FIELDS:
                self._check_group(key, empty)
            elif not empty and (side or key == entered):
                self._read(key, entered, text)
        filled = [key for key, text in texts.items() if not _is_empty(key, text)]
        if not side and any(map(fields.is_relative, filled)):
            self.fault(OPERATED_SIDE, "is required, to tell ipsilateral from contralateral")

    def _read(self, key: str, entered: str, text: str) -> None:
        self.entered_as[key] = entered
        try:
            value = FIELDS[key](text)
        except ValueError as error:
            return self.fault(key, str(error))
        if isinstance(value, Interpreted):
            self.remarks.append(f"For the {_subject(key)}, '{text}' is taken as {value.meaning}.")
            value = value.value
        if self.values.setdefault(key, value) != value:
            self.fault(key, f"is {text}, but the {_subject(key)} is also given {self.texts[key]}")
        self.texts[key] = text
        return None

    def _check_group(self, key: str, empty: bool) -> None:
        """A key that is no field may head a group of them that was left empty."""
        inner = [known.removeprefix(f"{key}.") for known in FIELDS if known.startswith(f"{key}.")]
        if not inner:
            self.faults[key] = "unknown key" + suggestion(key, FIELDS)
        elif not empty:
            self.faults[key] = f"takes keys, such as {inner[0]}, not a value"

    def fault(self, key: str, cause: str) -> None:
        """The first fault of a key is kept, since later ones tend to follow from it."""
        self.faults.setdefault(key, cause)

    def unused(self, keys: list[str], reason: str) -> None:
        if keys:
            self.remarks.append(f"Not used, as {reason}: {', '.join(keys)}.")

    def required(self, key: str, cause: str = "is required") -> Any:
        if key not in self.values:
            self.fault(key, cause)
        return self.values.get(key)

    def under(self, prefix: str, suffix: str = "") -> dict[str, Any]:
        """In the order of FIELDS, so that the order of a file's keys changes nothing."""
        return {
            key.removeprefix(prefix).removesuffix(suffix): self.values[key]
            for key in FIELDS
            if key in self.values and key.startswith(prefix) and key.endswith(suffix)
        }

    def clean(self, *prefixes: str) -> bool:
        """Whether no key with one of these beginnings has a fault."""
        return not any(key.startswith(prefixes) for key in self.faults)
