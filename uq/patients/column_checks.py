"""One column against its cells: whether they bear out what its heading suggests, or raise a question."""

import re
from dataclasses import replace

from hemosim.errors import listing
from hemosim.io import cells
from uq.patients import fields, words
from uq.patients.columns import UNANSWERED, Column
from uq.patients.fields import CUFF, DISTAL_MM, OPERATED_SIDE
from uq.patients.headings import NO_SIDE, NOTHING_MEASURED, STRANGE_WORDS, Meaning

SCALES = (".ratio_percent", ".ecst_percent")
EVERYDAY_KEYS = ("outcome", "asymmetry", "fetal_pca")  # a user's own column may be headed so
# What a no stands for, where a yes stands for the heading's word. Mostly it says too little.
_FLAGS = {"present": ("present", "absent"), "seen": ("present", "unseen")}


def _known(texts: list[str]) -> list[str]:
    return [text for text in texts if not words.is_unknown(text)]


def is_grade(key: str, scale: str | tuple[str, ...] = SCALES) -> bool:
    return key.startswith("stenoses.") and key.endswith(scale)


def reads(key: str, text: str) -> bool:
    reader = fields.reader_of(key)
    try:
        return reader is not None and reader(text) is not None
    except ValueError:
        return False


def column_of_key(heading: str, key: str, texts: list[str]) -> Column:
    known = _known(texts)
    readable = sum(reads(key, text) for text in known)
    if key in EVERYDAY_KEYS and 2 * readable < len(known):
        if key == "fetal_pca":
            return asked(heading, ("fetal_pca.ipsi", "fetal_pca.contra"), NO_SIDE)
        return asked(heading, (key,), "most of its cells cannot be read as that")
    if key == OPERATED_SIDE and _are_codes(known):
        return _coded(Column(heading, key), known)
    return Column(heading, key)


def asked(heading: str, keys: tuple[str, ...], reason: str = "") -> Column:
    question = f"is it {' or '.join(keys)}?"
    return Column(heading, keys[0], question=f"{reason}; {question}" if reason else question)


def column_of_meaning(
    heading: str, meaning: Meaning | None, texts: list[str], scales: list[str]
) -> Column:
    """`scales` are those by which the other headings say that stenoses were graded."""
    if meaning is None:
        return Column(heading)
    known = [meaning.legend.get(text, text) for text in _known(texts)]
    keys = _narrowed(meaning, known, scales)
    values = _values(meaning, texts)
    if len(keys) > 1 or meaning.doubt:
        if not _could_hold(keys, meaning, known):
            return Column(heading)
        scale = "the heading does not say NASCET or ECST" if is_grade(keys[-1]) else ""
        return replace(asked(heading, keys, meaning.doubt or scale), values=values)

    column = Column(heading, keys[0], meaning.unit, values, meaning.modality)
    if meaning.flag == UNANSWERED:
        return replace(column, question="what does a tick in this box stand for?")
    if meaning.flag and all(map(words.answer, known)):
        return replace(column, unit="")
    if _are_codes(known) and _takes_words(column, meaning, known):
        return _coded(column, known)
    if doubt := _doubt_of_unit(column, known) or _doubt_of_cells(column.key, meaning, known):
        return replace(asked(heading, keys, doubt), values=values)
    return column


def _values(meaning: Meaning, texts: list[str]) -> dict[str, str]:
    """What the heading says that the cells stand for. Beside a plus, a dash is a no."""
    spelt = dict(meaning.legend)
    if "+" in texts:
        spelt |= dict.fromkeys(sorted(cells.DASHES.intersection(texts)), "no")
    if not meaning.flag:
        return spelt
    yes, no = _FLAGS.get(meaning.flag, (meaning.flag, ""))
    answers = {"yes": yes, "no": no}
    return answers | {
        code: answers.get(words.answer(word) or "", word) for code, word in spelt.items()
    }


def _narrowed(meaning: Meaning, known: list[str], scales: list[str]) -> tuple[str, ...]:
    """The keys that the cells and the other headings leave."""
    keys = meaning.keys
    if CUFF in keys and any("/" in text for text in known):
        return (CUFF,)
    if not is_grade(keys[-1], SCALES[1]) or len(keys) == 1:
        return keys
    if known and all(map(words.side, known)) and ".ipsi." in keys[0]:  # such as Operated carotid
        return (OPERATED_SIDE,)
    if len(scales) == 1:  # a study grades both carotids alike
        return tuple(key for key in keys if key.endswith(scales[0]))
    # Both scales agree on these.
    if all(words.grade_word(text) or text.rstrip("% ") in ("0", "100") for text in known):
        return keys[:1]
    return keys


def _could_hold(keys: tuple[str, ...], meaning: Meaning, known: list[str]) -> bool:
    """Whether a doubtful column is worth a question."""
    if meaning.is_bare and meaning.doubt in (STRANGE_WORDS, NOTHING_MEASURED):
        # Such as ICA tortuosity. Only our words would show that it is ours.
        unanswered = [text for text in known if not words.answer(text)]
        return any(words.diameter_word(text) or words.grade_word(text) for text in unanswered)
    column = Column("", keys[0], meaning.unit)
    if meaning.flag or meaning.is_bare or _are_codes(known) or not column.unit_fits:
        return bool(known)
    texts = [column.text_of(text) for text in known]
    return any(words.answer(text) or reads(key, text) for text in texts for key in keys)


def _doubt_of_unit(column: Column, known: list[str]) -> str:
    key = column.key
    if not column.unit_fits:
        ours = fields.unit_of(key)
        return (
            f"the heading says {column.unit}, and ours {f'is in {ours}' if ours else 'has no unit'}"
        )
    if key == "asymmetry" and (column.unit or "index" in column.heading.casefold()):
        return "ours is the ratio of the operated side to the other"
    if key not in ("reserve_percent", "observed_increase_percent") or column.factor:
        return ""
    bare = [
        numeral.value for text in known if (numeral := cells.numeral(text)) and not numeral.unit
    ]
    if len(bare) > 1 and 0 < max(map(abs, bare)) < 1:
        return "its numbers look like fractions; if they are, add unit: fraction"
    if key == "observed_increase_percent" and bare and not column.unit:
        return "the heading does not say per cent"
    return ""


def _doubt_of_cells(key: str, meaning: Meaning, known: list[str]) -> str:
    if key == "fetal_pca" and any(words.answer(text) == "yes" for text in known):
        return f"{NO_SIDE}, as fetal_pca.ipsi and fetal_pca.left do"
    if not meaning.is_vague:
        return ""
    numbers = [numeral.value for text in known if (numeral := cells.numeral(text))]
    is_unreadable = 2 * sum(reads(key, text) for text in known) < len(known)
    if is_unreadable and (numbers or is_grade(key)):
        return NOTHING_MEASURED
    could_be_diameters = 0 < max(numbers, default=0) <= DISTAL_MM[1]
    return NOTHING_MEASURED if is_grade(key) and meaning.is_bare and could_be_diameters else ""


def _are_codes(known: list[str]) -> bool:
    """As a raw export has them for a list of choices."""
    return bool(known) and all(re.fullmatch(r"\d", text) for text in known)


def _takes_words(column: Column, meaning: Meaning, known: list[str]) -> bool:
    """Whether small whole numbers would be codes, and not measurements."""
    key = column.key
    if is_grade(key) or key.startswith("lesions.") or key == "fetal_pca":
        return set(known) != {"0"}
    if key == "outcome" or key.startswith("fetal_pca."):
        return not all(map(words.answer, known))
    if key.endswith("diameter_mm"):
        return not column.unit
    is_direction = "flow_ml_min." in key and not column.unit
    is_choice = key == OPERATED_SIDE or key.endswith("modality") or bool(meaning.flag)
    return is_choice or is_direction or (key == "reserve_percent" and not column.unit)


def _coded(column: Column, known: list[str]) -> Column:
    codes = sorted(set(known))
    question = f"what does each of the codes {listing(codes)} stand for?"
    if unit := fields.unit_of(column.key):
        question += f" If they are in {unit}, take the values out."
    return replace(column, values=dict.fromkeys(codes, UNANSWERED), question=question)
