"""A scenario is one call of the public interface, with an input that gives a finding and a near one that does not."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Scenario:
    """`run(folder, faulty)` returns a result with the finding, and `run(folder, clean)` one without its code.

    `words` are part of the finding's message, and `names` are the values of its other fields. `clean` is None where
    the call always gives the code.
    """

    run: Callable
    code: str
    severity: str
    words: str
    faulty: object
    clean: object
    names: dict

    def __str__(self):
        return f"{self.code}-{self.severity}-{self.run.__name__}"


class Scenarios(list):
    def gives(self, code, severity, words, *, faulty=True, clean=False, **names):
        """Adds the decorated function to the table."""

        def add(run):
            self.append(Scenario(run, code, severity, words, faulty, clean, names))
            return run

        return add
