"""The benchmark behind the figures in docs/history.md."""

import subprocess
import zlib

from click.testing import CliRunner

from benchmarks.lint_agreement import LABELS, figures, main


def test_agreement_precision_and_recall():
    pairs = [(True, True)] * 2 + [(True, False)] * 3 + [(False, True)] + [(False, False)] * 4
    assert list(figures(pairs)) == ["60% (6/10)", "67% (2/3)", "40% (2/5)"]


def test_a_message_is_scored_only_if_the_clone_holds_the_labelled_text(tmp_path):
    clone = tmp_path / "dev/shop"
    clone.mkdir(parents=True)
    (clone / "gate.sh").write_text('echo "Tests fail."\necho "Run \\"make\\"."\n')
    for words in (["init"], ["add", "."], ["-c", "user.name=a", "-c", "user.email=a@b.example", "commit", "-m", "a"]):
        subprocess.run(["git", "-C", clone, *words], check=True, capture_output=True)
    checksum = zlib.crc32(b'Tests fail.\nRun "make".')
    rows = [f"fit\tdev/shop\tHEAD\tgate.sh\t6-17,25-{end}\tnewline\t{checksum:08x}\t0\t1\t1" for end in (38, 30)]
    labels = tmp_path / "labels.tsv"
    labels.write_text("\n".join([LABELS.read_text().partition("\n")[0], *rows]))
    done = CliRunner().invoke(main, [f"{tmp_path}/{{owner}}/{{name}}", "--labels", str(labels)])
    assert "fit reason 100% (1/1) 100% (1/1) 100% (1/1)" in " ".join(done.output.split())
    assert (done.exit_code, "left out: dev/shop (1)" in done.output) == (1, True)
