"""Settles which of a whole column's codes are one label, and which are no label at all."""

import difflib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence

from cutscore_api.errors import quoted
from cutscore_server.data.columns import (
    GENOTYPE,
    Column,
    label_key,
    means_no_number,
    number_of,
    plain_form,
    ungarbled,
)
from cutscore_server.data.doubts import Remarks

# Beside one of these, NA is North America or Namibia.
_PLACES = re.compile("(?i:eu|emea|apac|latam|asia|europe)|AF|AS|OC|US|UK|GB|DE|FR|ZA|BW|ZM|ZW")
# What a program may write for no value, and a person for a real one: no pain, a null allele.
_OFTEN_REAL = ("None", "null")
_MOST_SHOWN = 3
MISSPELT = 0.85  # difflib's ratio: one slip in seven letters


def settle_labels(
    column: Column,
    codes: Sequence[str],
    count: Callable[[], Mapping[str, int]],
    remarks: Remarks,
    known: Collection[str] = (),
) -> dict[str, str]:
    """The label of each code that is not its own. It is empty for one that is missing.

    `codes` are all that occur, and `count` gives the rows of each. `known` are the labels of a
    training sample or a saved rule, which count as declared.
    """
    declared = column.declared.union(known)
    absent = _find_absent(column, codes, declared, remarks)
    present = [code for code in codes if code not in absent]
    _doubt_misspelt_missing(column, present, remarks)
    return dict.fromkeys(absent, "") | _merge_spellings(column, present, declared, count, remarks)


def list_labels(labels: Sequence[str]) -> str:
    """The first few, for a message."""
    shown, rest = ", ".join(map(quoted, labels[:_MOST_SHOWN])), len(labels) - _MOST_SHOWN
    return f"{shown} and {rest:,} more" if rest > 0 else shown


def _find_absent(
    column: Column, codes: Sequence[str], declared: Collection[str], remarks: Remarks
) -> set[str]:
    """NA and its like are missing among numbers. Among words it depends, and a note says which."""
    # The missing code 9 is also 09 and 9e0, as it is in a column of numbers.
    numbers = set(map(number_of, column.missing)) - {None}
    absent = {code for code in codes if numbers and number_of(code) in numbers}
    unclear = [code for code in codes if means_no_number(code) or code in _OFTEN_REAL]
    if not unclear:
        return absent
    others = {*codes, *declared} - {*unclear, *absent}
    if None not in map(column.read_number, others):
        return absent.union(filter(means_no_number, unclear))
    where = f"In column {quoted(column.name)},"
    for code in unclear:
        if code in declared:
            continue
        if _is_real(code, column, others):
            cure = "If it means that the value is unknown, list it in `missing`."
            remarks.note(f"{where} {quoted(code)} is taken as a label. {cure}")
        else:
            absent.add(code)
            cure = "If it is a real label, rename it or make the column a factor."
            remarks.note(f"{where} {quoted(code)} is taken as missing. {cure}")
    return absent


def _is_real(code: str, column: Column, others: Collection[str]) -> bool:
    """Whether NA or its like is a label among these words. N/A is an answer, but no class."""
    if code in _OFTEN_REAL or len(others) == 1:
        return True
    if code.upper() == "N/A":
        return column.option != "class"
    return code == "NA" and any(map(_PLACES.fullmatch, others))


def _merge_spellings(
    column: Column,
    codes: Sequence[str],
    declared: Collection[str],
    count: Callable[[], Mapping[str, int]],
    remarks: Remarks,
) -> dict[str, str]:
    by_key = _collect(codes, label_key)
    if len(by_key) == len(codes):
        return {}
    is_one_label = len(by_key.keys() | set(map(label_key, declared))) == 1
    has_alleles = any(GENOTYPE.fullmatch(c) and c not in (c.lower(), c.upper()) for c in codes)
    declared_by_key = _collect(declared, label_key)
    labels: dict[str, str] = {}
    rows, merged, apart = count(), [], []
    for key, spellings in sorted(by_key.items()):
        alike = [spellings]
        if len(declared_by_key[key]) > 1:
            alike = [[code] for code in spellings]
        elif is_one_label or (has_alleles and GENOTYPE.fullmatch(key)):
            alike = list(_collect(spellings, plain_form).values())
            apart += sorted(same[0] for same in alike) if len(alike) > 1 else []
        for same in alike:
            ranks = {c: (c not in column.declared, ungarbled(c) != c, -rows[c], c) for c in same}
            label, *rarer = sorted(same, key=ranks.__getitem__)
            labels |= dict.fromkeys(rarer, label)
            merged += [f"{quoted(code)} as {quoted(label)}" for code in rarer]
    where = f"In column {quoted(column.name)},"
    if merged:
        more = f", and {len(merged) - _MOST_SHOWN:,} more" if len(merged) > _MOST_SHOWN else ""
        remarks.note(
            f"{where} some labels have several spellings. It is read with "
            f"{', '.join(merged[:_MOST_SHOWN])}{more}."
        )
    if apart:
        remarks.note(f"{where} {list_labels(apart)} stay apart. If they are one, write them alike.")
    return labels


def _collect(codes: Collection[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    collected = defaultdict(list)
    for code in codes:
        collected[key(code)].append(code)
    return collected


def _doubt_misspelt_missing(column: Column, codes: Sequence[str], remarks: Remarks) -> None:
    """A code that does not occur is no slip, unless a label is all but the same word."""
    for typed in sorted(code for code in column.missing if number_of(code) is None):
        key = label_key(typed)
        labels = {label_key(name): name for name in column.labelled(codes)}
        for close in difflib.get_close_matches(key, labels, cutoff=MISSPELT):
            # "Unanswered" is not "answered", nor is site 10 site 11.
            is_opposite = key.endswith(close) or close.endswith(key)
            if not is_opposite and re.findall(r"\d+", key) == re.findall(r"\d+", close):
                remarks.doubt(
                    "no-effect",
                    f"`missing` lists {quoted(typed)}, but column {quoted(column.name)} has "
                    f"{quoted(labels[close])}, which would count as a real label.",
                    "List it as the data spell it.",
                    column.name,
                    value=labels[close],
                    option="missing",
                )
