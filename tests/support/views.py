"""Short forms of what tests compare."""


def kinds(session):
    return [finding.kind for finding in session.findings]


def counts(session):
    """Blocks, streak and longest streak, by hook."""
    return {gate.hook: (gate.blocks, gate.streak, gate.max_streak) for gate in session.gates if gate.blocks}


def stored_refusals(engine, columns="kind"):
    return engine.db.execute(f"SELECT {columns} FROM refusals ORDER BY time").fetchall()
