"""Errors and warnings in the command's terms.

The package's messages name Python's arguments: as ``name=value`` or ``name=``, as a word with an
underscore, or as their first word, before "is" or "needs". Here each becomes the option that the
subcommand has for it, which is the one whose ``dest`` is that name; or else that of
``separate``, which has the most.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Mapping, Sequence

_SYNONYMS = {"n_components": "n_sources"}
_ONLY_IN_PYTHON = ("max_iter", "tol", "contrast", "learning_rate", "whiten")
_FOR_PYTHON = re.compile(r" \([^()]* in Python\)")
_ARGUMENT = re.compile(
    r"""
    (?<![\w./\\-])
    (?: (?P<assigned>[a-z_]+) = (?: '(?P<quoted>[\w-]+)' | (?P<value>[\w.+-]*\w) )?
      | (?P<bare>[a-z]+_[a-z_]+) (?![\w/\\-]|\.\w)
      | ^ (?P<first>[a-z]+) (?=\ (?:is|needs)\ )
    )
    """,
    re.VERBOSE,
)


def in_command_terms(
    message: str, actions: Mapping[str, Sequence[argparse.Action]], typed: Sequence[str]
) -> str:
    """Return a message with the options among each subcommand's ``actions``.

    What the user ``typed`` begins with the subcommand, and stays as it is.
    """
    options = {action.dest: ("separate ", action) for action in actions["separate"]}
    options |= {action.dest: ("", action) for action in actions[typed[0]]}
    own_words = [word for word in typed if _ARGUMENT.search(word) and word in message]

    def as_option(found: re.Match[str]) -> str:
        if any(_overlaps(found, word) for word in own_words):
            return found[0]
        return _as_option(found, options)

    return _ARGUMENT.sub(as_option, _FOR_PYTHON.sub("", message))


def _as_option(found: re.Match[str], options: Mapping[str, tuple[str, argparse.Action]]) -> str:
    """Return the option for an argument; one that has none stays as it is."""
    name = found["assigned"] or found["bare"] or found["first"]
    subcommand, action = options.get(_SYNONYMS.get(name, name), ("", None))
    if action is None or not action.option_strings:
        needs_a_note = name in _ONLY_IN_PYTHON and "in Python" not in found.string
        return f"{found[0]} (in Python)" if needs_a_note else found[0]
    option = subcommand + max(action.option_strings, key=len)
    value = found["quoted"] or found["value"]
    return f"{option} {value}" if value and action.nargs != 0 else option


def _overlaps(found: re.Match[str], word: str) -> bool:
    places = re.finditer(re.escape(word), found.string)
    return any(place.start() < found.end() and found.start() < place.end() for place in places)
