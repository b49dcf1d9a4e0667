"""Which refusals are asked for, as SQL. Whatever was typed is bound or quoted, and so is never syntax."""

import re
import sqlite3
from collections.abc import Callable, Iterable
from itertools import starmap
from typing import NamedTuple

from gatewatch.history import names
from gatewatch.model.history import Facet, Filter
from gatewatch.store import identities
from gatewatch.store.search_index import EVERY_ROW, SIGNS, SLOTS, facet_token, first_seq, only_word, sign_token
from gatewatch.text import encodable

_MOST_WORDS = 12
_NO_ROW = '"\ue000none"'
_WORD_SIGN = re.compile(r"[^\W_]")
_LAST_PART = re.compile(r"(.*?)([A-Za-z0-9]+)[^A-Za-z0-9]*")
# Scripts written without spaces make one token of a whole sentence.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


class _Literal(NamedTuple):
    """A text that only the rows themselves can answer for."""

    text: str
    present: bool
    named: str
    """The index query for the rows that have it in their names, if any do."""


def facet_values(db: sqlite3.Connection, facet: Facet) -> list[str]:
    if facet == "wording":  # Too many and too long to be listed with the others.
        return [value for (value,) in db.execute("SELECT DISTINCT wording FROM refusals")]
    values = [value for (value,) in db.execute("SELECT value FROM refusal_facets WHERE facet = ?", (facet,))]
    shared = names.shared_projects(db) if facet == "project" else {}
    return sorted({*values, *(shared[value] for value in values if value in shared)}) if shared else values


def matching(db: sqlite3.Connection, wanted: Filter) -> tuple[str, list[object]]:
    """A query for the `seq` of each match, and its parameters. It can be ordered by `seq` with no sort.

    The parameters begin with the index query and the first and last `seq`.
    """
    query, literals = _index_query(db, wanted)
    sql = "SELECT refusal_search.rowid AS seq FROM refusal_search"
    if literals:
        sql += " CROSS JOIN refusals AS row ON row.seq = refusal_search.rowid"
    sql += " WHERE refusal_search MATCH ? AND refusal_search.rowid BETWEEN ? AND ?"
    last = first_seq(float("inf")) + SLOTS if wanted.until is None else first_seq(wanted.until) - 1
    parameters: list[object] = [query, first_seq(wanted.since or 0), last]
    for literal, present, named in literals:
        sql += " AND (" if present else " AND NOT ("
        if literal.isascii() and len(literal) < 1000:
            sql += r"row.message LIKE ? ESCAPE '\' OR row.input LIKE ? ESCAPE '\'"
            parameters += ["%" + re.sub(r"[\\%_]", r"\\\g<0>", literal) + "%"] * 2
        else:
            db.create_function("folded", 1, str.casefold, deterministic=True)
            sql += "instr(folded(row.message), ?) OR instr(folded(row.input), ?)"
            parameters += [literal.casefold()] * 2
        sql += " OR row.seq IN (SELECT rowid FROM refusal_search(?)))" if named else ")"
        parameters += [named] if named else []
    return sql, parameters


def starts_at_once(parameters: list[object]) -> bool:
    """Whether the query of `matching` has next to nothing to do before its first row."""
    query = str(parameters[0])
    return len(parameters) == 3 and '"*' not in query and query.count('"') <= 2 * _MOST_WORDS


def _index_query(db: sqlite3.Connection, wanted: Filter) -> tuple[str, list[_Literal]]:
    text, words = _typed(wanted.text), list(dict.fromkeys(_typed(wanted.words).replace("\ue000", " ").split()))
    del words[_MOST_WORDS:]
    sought = [*filter(None, [text]), *(word[:200] for word in words if _WORD_SIGN.search(word))]
    known = identities.holding(db, *sought) if sought and wanted.by_names else []

    def named(text: str, fits: Callable[[str], bool]) -> str:
        found = list(names.fitting(db, known, text, fits)) if wanted.by_names else []
        return _any_of(found) if found else ""

    needed = [_any_of(_having(db, facet, values, wanted.by_names)) for facet, values in wanted.facets]
    barred: list[str] = []
    if wanted.share.only or wanted.share.sessions:
        (needed if wanted.share.only else barred).append(_any_of([{"session": list(wanted.share.sessions)}]))
    literals = [_Literal(text, True, named(text, _holds(text)))] if text else []
    for word in words:
        present = not word.startswith("!")
        if not (word := word.removeprefix("!")):
            continue
        if word in SIGNS:
            (needed if present else barred).append(f'"{sign_token(word)}"')
        elif not _WORD_SIGN.search(word) or _UNSPACED.search(word):
            in_names = named(word, _holds(word)) if _WORD_SIGN.search(word) else ""
            literals.append(_Literal(word, present, in_names))
            needed += [f'"{sign_token(sign)}"' for sign in sorted(SIGNS.intersection(word)) if present and not in_names]
        else:
            phrase = _begun_by(db, word[:200])
            in_names = named(word, _begins_a_word(word[:200]))
            (needed if present else barred).append(f"({phrase} OR {in_names})" if in_names else phrase)
    query = "(" + " AND ".join(needed or [f'"{EVERY_ROW}"']) + ")"
    return query + "".join(f" NOT {phrase}" for phrase in barred), literals


def _begun_by(db: sqlite3.Connection, word: str) -> str:
    """FTS5 reads all the rows of a prefix before it gives one, so the whole word is asked for if only one fits."""
    if (last := _LAST_PART.fullmatch(word)) and word.isascii() and (only := only_word(db, last[2].lower())):
        return _quoted(last[1] + only)
    return _quoted(word) + "*"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _holds(text: str) -> Callable[[str], bool]:
    return lambda name: text.casefold() in name.casefold()


def _begins_a_word(word: str) -> Callable[[str], bool]:
    """As the index would have it: any signs may stand between the word's parts."""
    pattern = re.compile(r"(?<![^\W_])" + r"[\W_]+".join(re.findall(r"[^\W_]+", word)), re.I)
    return lambda name: pattern.search(name) is not None


def _having(db: sqlite3.Connection, facet: Facet, values: tuple[str, ...], by_names: bool) -> list[names.Facets]:
    if facet == "called":
        hooks = [hook for hook in facet_values(db, "hook") if any(_holds(value)(hook) for value in values)]
        found = (each for value in values if by_names for each in names.of_gates(db, value, _holds(value)))
        return [*found, {"hook": hooks}]
    if facet == "project" and by_names:
        values += tuple(project for project, shared in names.shared_projects(db).items() if shared in values)
    return [{facet: list(values)}]


def _any_of(choices: Iterable[names.Facets]) -> str:
    def one_of(facet: str, values: list[str]) -> str:
        return _either([f'"{facet_token(facet, value)}"' for value in values])

    return _either(["(" + " AND ".join(starmap(one_of, facets.items())) + ")" for facets in choices])


def _either(queries: list[str]) -> str:
    tokens = queries or [_NO_ROW]
    # As a balanced tree, since FTS5 limits the depth of a query and looks at each branch of an OR for each row.
    # It would flatten the tree again but for the NOT, which bars nothing.
    while len(tokens) > 1:
        form = "({})" if len(tokens) <= 16 else f"(({{}}) NOT {_NO_ROW})"
        tokens = [form.format(" OR ".join(tokens[start : start + 16])) for start in range(0, len(tokens), 16)]
    return tokens[0]


def _typed(text: str) -> str:
    return encodable(text).replace("\0", " ")
