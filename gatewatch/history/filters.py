"""Which refusals are asked for, as SQL. Whatever was typed is bound or quoted, and so is never syntax."""

import re
import sqlite3

from gatewatch.model.history import Facet, Filter
from gatewatch.store.search_index import EVERY_ROW, SIGNS, SLOTS, facet_token, first_seq, sign_token
from gatewatch.text import encodable

_MOST_WORDS = 12
_WORD_SIGN = re.compile(r"[^\W_]")
# Scripts written without spaces make one token of a whole sentence.
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")


def facet_values(db: sqlite3.Connection, facet: Facet) -> list[str]:
    return [value for (value,) in db.execute("SELECT value FROM refusal_facets WHERE facet = ?", (facet,))]


def matching(db: sqlite3.Connection, wanted: Filter) -> tuple[str, list[object]]:
    """A query for the `seq` of each match, and its parameters. It can be ordered by `seq` with no sort."""
    query, literals = _index_query(wanted)
    sql = "SELECT refusal_search.rowid AS seq FROM refusal_search"
    if literals:
        sql += " CROSS JOIN refusals AS row ON row.seq = refusal_search.rowid"
    sql += " WHERE refusal_search MATCH ? AND refusal_search.rowid BETWEEN ? AND ?"
    last = first_seq(float("inf")) + SLOTS if wanted.until is None else first_seq(wanted.until) - 1
    parameters: list[object] = [query, first_seq(wanted.since or 0), last]
    for literal, present in literals:
        sql += " AND " if present else " AND NOT "
        if literal.isascii() and len(literal) < 1000:
            sql += r"(row.message LIKE ? ESCAPE '\' OR row.input LIKE ? ESCAPE '\')"
            parameters += ["%" + re.sub(r"[\\%_]", r"\\\g<0>", literal) + "%"] * 2
        else:
            db.create_function("folded", 1, str.casefold, deterministic=True)
            sql += "(instr(folded(row.message), ?) OR instr(folded(row.input), ?))"
            parameters += [literal.casefold()] * 2
    return sql, parameters


def _index_query(wanted: Filter) -> tuple[str, list[tuple[str, bool]]]:
    """The FTS5 query, and the texts that only the rows themselves can answer for."""
    needed = [_any_of(facet, values) for facet, values in wanted.facets]
    barred: list[str] = []
    literals = [(_typed(wanted.text), True)] if wanted.text else []
    for word in list(dict.fromkeys(_typed(wanted.words).replace("\ue000", " ").split()))[:_MOST_WORDS]:
        present = not word.startswith("!")
        if not (word := word.removeprefix("!")):
            continue
        if word in SIGNS:
            (needed if present else barred).append(f'"{sign_token(word)}"')
        elif not _WORD_SIGN.search(word) or _UNSPACED.search(word):
            literals.append((word, present))
            needed += [f'"{sign_token(sign)}"' for sign in sorted(SIGNS.intersection(word)) if present]
        else:
            phrase = '"' + word[:200].replace('"', '""') + '"*'
            (needed if present else barred).append(phrase)
    query = "(" + " AND ".join(needed or [f'"{EVERY_ROW}"']) + ")"
    return query + "".join(f" NOT {phrase}" for phrase in barred), literals


def _any_of(facet: Facet, values: tuple[str, ...]) -> str:
    tokens = [f'"{facet_token(facet, value)}"' for value in values] or ['"\ue000none"']
    # As a balanced tree, since FTS5 limits the depth of a query.
    while len(tokens) > 1:
        tokens = ["(" + " OR ".join(tokens[start : start + 16]) + ")" for start in range(0, len(tokens), 16)]
    return tokens[0]


def _typed(text: str) -> str:
    return encodable(text).replace("\0", " ")
