"""Looks up the variables that a statement names."""

from collections.abc import Sequence

from cutscore._script.commands import is_command
from cutscore._script.statements import Statement
from cutscore_api.errors import quoted, suggestion


class Names:
    """The data's variables, in any letter case."""

    def __init__(self, names: Sequence[str]) -> None:
        self.all = list(names)
        self._places = {name.strip().upper(): place for place, name in enumerate(names)}

    def place(self, word: str, statement: Statement) -> int:
        if word.upper() not in self._places:
            hint = suggestion(word, self.all)
            if is_command(word) and word in statement.words[1:]:
                hint = f"Is a ; missing? {hint}"
            raise statement.error(
                f"{statement.command} names {quoted(word)}, which is not a variable. {hint}"
            )
        return self._places[word.upper()]

    def listed(self, words: Sequence[str], statement: Statement) -> list[str]:
        """A TO B is every variable from A to B."""
        places: list[int] = []
        rest = iter(words)
        for word in rest:
            if word.upper() == "TO" and places:
                last = self.place(next(rest, ""), statement)
                if last < places[-1]:
                    raise statement.error("a range must follow the order of the variables.")
                places += range(places[-1] + 1, last + 1)
            elif word.upper() == "ALL" and "ALL" not in self._places:
                places += range(len(self.all))
            else:
                places.append(self.place(word, statement))
        return [self.all[place] for place in dict.fromkeys(places)]
