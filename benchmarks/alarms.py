"""`python -m benchmarks.alarms FOLDER...` lists each alarm that `watch` would have sent, and each hole."""

from collections import Counter
from pathlib import Path

import click

from benchmarks.replay import Alarm, Replay, Step, steps_of
from gatewatch.cli.output import say
from gatewatch.config import Config
from gatewatch.config.load import load_config
from gatewatch.masking import safe
from gatewatch.times import iso


def sessions_in(folders: tuple[Path, ...]) -> dict[str, list[str]]:
    """Files by the first session that they tell of. Only that start is read here, so that memory stays small."""
    found: dict[str, list[str]] = {}
    for path in sorted({str(path) for folder in folders for path in folder.rglob("*.jsonl*") if path.is_file()}):
        if first := next(steps_of(path), None):
            found.setdefault(first.thread.session, []).append(path)
    return found


def _describe(alarm: Alarm) -> list[str]:
    trigger, step = alarm
    lines = [f"{trigger.kind}  {iso(trigger.since)}  {step.path}:{step.record}"]
    if finding := trigger.finding:
        lines += [f"  {safe(line, 300)}" for line in (finding.summary, finding.explanation, *finding.evidence)]
    return lines


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--config", "config_file", type=click.Path(exists=True, path_type=Path), help="Else the defaults apply.")
def main(folders: tuple[Path, ...], config_file: Path | None) -> None:
    """Replay the transcripts under FOLDERS. Each alarm names the file and the record after which it went out."""
    config = load_config(config_file) if config_file else Config()
    sessions, kinds, turns, holes, cut = sessions_in(folders), Counter[str](), 0, 0, 0
    for session, paths in sessions.items():
        files: list[list[Step]] = [list(steps_of(path)) for path in paths]
        replay = Replay(session, config)
        replay.play(files)
        turns += replay.turns
        for alarm in replay.alarms:
            kinds[alarm.trigger.kind] += 1
            say("\n".join(_describe(alarm)))
        if replay.stops_mid_turn:
            cut += 1
            say(f"stops-mid-turn  {paths[0]}")
        for episode in replay.episodes.values():
            if episode.outcome == "got-through":
                holes += 1
                say(f"got-through  {iso(episode.started)}  {paths[0]}\n  {episode.target}\n  {episode.ending}")
    counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()) or "none"
    say(f"\nSessions: {len(sessions):,}\nTurns: {turns:,}\nAlarms: {counts}\nGot through: {holes}")
    say(f"Files that stop in mid-turn, where `died` is sent only if the client then vanished: {cut}")


if __name__ == "__main__":
    main()
