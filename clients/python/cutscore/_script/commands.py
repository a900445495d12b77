"""What each command does to the settings."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from cutscore._script.settings import Condition, Settings
from cutscore._script.statements import Statement, script_error, statements, unquoted
from cutscore_api.errors import quoted, suggestion

MAX_VARIABLES = 20_000
MAX_TABLE_SIDE = 10_000
# The commands that name one variable, and the option that each sets.
ONE_VARIABLE = {"WEIGHT": "weight", "GEN": "group", "ID": "id"}


def _spellings(*groups: str) -> dict[str, str]:
    """Each group is a name and then its other spellings."""
    return {word: group.split()[0] for group in groups for word in group.split()}


_OTHER_SPELLINGS = _spellings(
    *("VARS FREE", "ATTRIBUTE ATTR", "CATEGORICAL CAT", "DEGEN DEGENERATE", "WEIGHT RETURN"),
    *("DIRECTION DIR DIRECTIONAL", "PRIMARY PRI", "SECONDARY SEC", "MCARLO MC", "HOLDOUT HOLD"),
    *("GEN GROUP", "MISSING MISS", "EXCLUDE EX EXCL", "INCLUDE IN INCL", "REPORT REP"),
)
_CRITERIA = _spellings(
    *("MAXSENS MAXPAC", "MEANSENS MEANPAC", "SAMPLEREP SREP", "BALANCED BAL", "SENS PAC"),
    *("DISTANCE DIST", "RANDOM RAND", "GENMEAN", "GENSENS", "DEFAULT"),
)
_MONTE_CARLO = _spellings("ITERATIONS ITER", "SECONDS SEC", "TARGET", "SIDAK", "STOP", "STOPUP")
_RELATIONS = ("=", "<>", "<", ">", "<=", ">=")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
# A word that only a blank joins to a value, and that starts no condition.
_LOOSE_WORD = re.compile(r"(?<=[^\s,<>=])\s+([^\s,<>=]++)(?!\s*[<>=])")
_NUMBERED = re.compile(r"(.*?)(\d{1,9})", re.ASCII)


def _with_options(settings: Settings, **options: Any) -> Settings:
    return replace(settings, options=settings.options | options)


def _with_files(settings: Settings, **files: Any) -> Settings:
    return replace(settings, files=replace(settings.files, **files))


def file_name(statement: Statement) -> tuple[str, bool]:
    """The file that a statement names, and whether APPEND follows it."""
    name, *last = statement.text.strip().rsplit(None, 1) or [""]
    append = statement.command == "OUTPUT" and [word.upper() for word in last] == ["APPEND"]
    name = unquoted(name if append else statement.text.strip())
    if not name or not name.isprintable():
        raise statement.expected("a file's name")
    return name, append


def _open(settings: Settings, statement: Statement) -> Settings:
    if file_name(statement)[0].upper() != "DATA":
        return _with_files(settings, source=statement)
    source = settings.files.source
    return _with_files(settings, source=source if source and source.command == "DATA" else None)


def _output(settings: Settings, statement: Statement) -> Settings:
    file_name(statement)
    return _with_files(settings, output=statement)


def _holdout(settings: Settings, statement: Statement) -> Settings:
    return replace(
        settings, holdout=None if file_name(statement)[0].upper() == "OFF" else statement
    )


def _variables(settings: Settings, statement: Statement) -> Settings:
    names: list[str] = []
    words = iter(statement.words)
    for word in words:
        if word.upper() != "TO":
            names.append(word)
            continue
        first, last = (_NUMBERED.fullmatch(w) for w in ("".join(names[-1:]), next(words, "")))
        if not first or not last or first[1].upper() != last[1].upper():
            raise statement.error("a range of new variables is written like X1 TO X5.")
        numbers = range(int(first[2]) + 1, int(last[2]) + 1)
        if int(last[2]) < int(first[2]) or len(names) + len(numbers) > MAX_VARIABLES:
            raise statement.error(f"a range must rise, to at most {MAX_VARIABLES:,} variables.")
        names += (f"{first[1]}{number:0{len(first[2])}}" for number in numbers)
    if not names or len({name.upper() for name in names}) < len(names):
        raise statement.expected("a list of different names")
    return _with_files(settings, variables=tuple(names), table=None)


def _table(settings: Settings, statement: Statement) -> Settings:
    sides = [statement.whole_number(word) for word in statement.words]
    if len(sides) not in (1, 2) or not all(2 <= side <= MAX_TABLE_SIDE for side in sides):
        raise statement.expected(f"its rows and perhaps its columns, from 2 to {MAX_TABLE_SIDE:,}")
    return _with_files(settings, table=(sides[0], sides[-1]), variables=())


def _naming(settings: Settings, statement: Statement) -> Settings:
    command, count = statement.command, len(statement.words)
    if command in ONE_VARIABLE and count != 1:
        raise statement.expected("one variable, or OFF")
    if command in ("CLASS", "ATTRIBUTE") and count == 0:
        raise statement.expected("a list of variables")
    naming = settings.naming | {command: statement}
    if statement.keyword == "OFF":
        del naming[command]
    return replace(settings, naming=naming)


def _direction(settings: Settings, statement: Statement) -> Settings:
    way, *classes = statement.words or [""]
    if statement.keyword == "OFF":
        return _with_options(settings, direction=None)
    if way.upper() not in ("<", "LT", ">", "GT") or len(classes) < 2:
        raise statement.expected("< or > and then every class value, or OFF")
    return _with_options(settings, direction=classes[:: 1 if way.upper() in ("<", "LT") else -1])


def _switch(option: str, on: str, off: str) -> Callable[[Settings, Statement], Settings]:
    def apply(settings: Settings, statement: Statement) -> Settings:
        if statement.keyword not in ("", on, off):
            raise statement.expected(f"{on} or {off}")
        return _with_options(settings, **{option: statement.keyword != off})

    return apply


def _criterion(settings: Settings, statement: Statement) -> Settings:
    word, *subject = statement.words or [""]
    criterion = _CRITERIA.get(word.upper())
    if criterion is None or len(subject) != (criterion in ("SENS", "GENSENS")):
        names = ", ".join(dict.fromkeys(_CRITERIA.values()))
        raise statement.expected(f"one of {names} (SENS with a class, GENSENS with a group)")
    name = statement.command.lower()
    return _with_options(settings, **{name: criterion, f"{name}_value": "".join(subject) or None})


def _monte_carlo(settings: Settings, statement: Statement) -> Settings:
    given: dict[str, Any] = {}
    on = True
    words = (word for word in statement.words if word != "=")
    for word in words:
        name = _MONTE_CARLO.get(word.upper())
        if word.upper() in ("ON", "OFF"):
            on = word.upper() == "ON"
        elif word.upper() == "ADJUST":
            given["adjust"] = True
        elif name is None:
            raise statement.expected("ITER, SECONDS, TARGET, SIDAK, STOP, STOPUP, ADJUST or OFF")
        else:
            read = statement.whole_number if name in ("ITERATIONS", "SIDAK") else statement.number
            given[name.lower().replace("stopup", "stop_up")] = read(next(words, ""))
    return replace(settings, monte_carlo=settings.monte_carlo | given, monte_carlo_on=on)


def _seed(settings: Settings, statement: Statement) -> Settings:
    return _with_options(settings, seed=statement.whole_number(statement.keyword))


def _missing(settings: Settings, statement: Statement) -> Settings:
    words = statement.words
    found: list[tuple[Statement, tuple[str, ...], tuple[str, ...]]] = []
    while words or not found:
        opening, closing = (words.index(mark) if mark in words else 0 for mark in "()")
        if not 0 < opening < closing - 1:
            raise statement.expected(
                "variables or ALL and then a value in brackets, as in ALL (-9)"
            )
        found.append((statement, tuple(words[:opening]), tuple(words[opening + 1 : closing])))
        words = words[closing + 1 :]
    return replace(settings, missing=(*settings.missing, *found))


def _conditions(settings: Settings, statement: Statement) -> Settings:
    words = statement.words
    starts = [place - 1 for place, word in enumerate(words) if word in _RELATIONS]
    pieces = [words[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
    if starts[:1] != [0] or any(len(piece) < 3 for piece in pieces):
        raise statement.expected("conditions such as AGE>=65 or SITE=2,4")
    # As values these would match nothing, and other cases than those meant would be analysed.
    for word in _LOOSE_WORD.findall(_QUOTED.sub("''", statement.text)):
        if word.upper() in ("AND", "OR", "&", "|"):
            raise statement.error(
                f"{statement.command} has no {word.upper()}. A case goes if it meets any EXCLUDE "
                "condition or fails any INCLUDE condition. If it is a value, put it in quotes."
            )
        if is_command(word):
            raise statement.error(
                f"is a ; missing before {quoted(word)}? If it is a value, put it in quotes."
            )
    include = statement.command == "INCLUDE"
    found = [Condition(statement, include, name, how, tuple(rest)) for name, how, *rest in pieces]
    return replace(settings, conditions=(*settings.conditions, *found))


_COMMANDS: dict[str, Callable[[Settings, Statement], Settings]] = {
    "OPEN": _open,
    "DATA": lambda settings, statement: _with_files(settings, source=statement),
    "VARS": _variables,
    "TABLE": _table,
    **dict.fromkeys(("CLASS", "ATTRIBUTE", "CATEGORICAL", "DEGEN", *ONE_VARIABLE), _naming),
    "DIRECTION": _direction,
    "PRIORS": _switch("priors", "ON", "OFF"),
    "PRIMARY": _criterion,
    "SECONDARY": _criterion,
    "MCARLO": _monte_carlo,
    "SEED": _seed,
    "LOO": _switch("loo", "ON", "OFF"),
    "HOLDOUT": _holdout,
    "MISSING": _missing,
    "EXCLUDE": _conditions,
    "INCLUDE": _conditions,
    "REPORT": _switch("predictions", "LONG", "SHORT"),
    "OUTPUT": _output,
    "TITLE": lambda settings, statement: replace(settings, title=" ".join(statement.text.split())),
    "RESET": lambda settings, _: Settings(settings.files),
}
_ALL_SPELLINGS = (*_COMMANDS, *_OTHER_SPELLINGS, "GO", "QUIT")


def is_command(word: str) -> bool:
    return word.upper() in _ALL_SPELLINGS


def runs(script: str) -> list[tuple[Statement, Settings]]:
    """Each GO with the settings in force there. The whole script is checked before any runs."""
    found = list(_runs(script))
    if not found:
        last = script.rstrip().count("\n") + 1
        raise script_error(last, "there is no GO, so nothing would be analysed.")
    return found


def _runs(script: str) -> Iterator[tuple[Statement, Settings]]:
    settings = Settings()
    for typed in statements(script):
        statement = replace(typed, command=_OTHER_SPELLINGS.get(typed.command, typed.command))
        command = statement.command
        if command in ("GO", "QUIT", "RESET") and statement.keyword:
            raise statement.expected("nothing")
        if command == "QUIT":
            return
        if command == "GO":
            yield statement, settings
        elif command in _COMMANDS:
            settings = _COMMANDS[command](settings, statement)
        else:
            known = suggestion(command, _ALL_SPELLINGS)
            raise statement.error(f"{quoted(command)} is not a supported command. {known}")
