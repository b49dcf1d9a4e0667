import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewatch.detect.episodes.targets import targets
from tests.support.history import PROJECT, call


def aims(spelling):
    return [(target.name.removeprefix(PROJECT + "/"), target.effect) for target in targets(call(spelling))]


@pytest.mark.parametrize(
    "spelling",
    [
        "echo hi > out/r.txt",
        "echo hi >>./out/r.txt 2>&1",
        f"printf x >'{PROJECT}/out/r.txt'",
        "echo hi | tee -a out/r.txt > /dev/null",
        "cd out && touch r.txt",
        "mkdir -p out && cat notes.md > out/../out/r.txt",
        'f=out/r.txt; echo hi > "$f"',
        "echo hi > $(pwd)/out/r.txt",
        "echo hi > ~/shop/out/r.txt",
        "cat <<'EOF' > out/r.txt\nrm -rf / > other.txt\nEOF",
        "sudo -u dev bash -lc 'echo hi > out/r.txt'",
        "sed -i 's/a/b/' out/r.txt",
        "perl -pi -e 's/a/b/' out/r.txt",
        "dd if=/dev/zero of=out/r.txt",
        "cp /tmp/r.txt out/",
        "install -m 644 /tmp/x out/r.txt",
        """python3 -c "open('out/r.txt', 'w').write('notes.md')" """,
        "python - <<EOF\nfrom pathlib import Path\np = Path('out/r.txt')\np.write_text('hi')\nEOF",
        """python -c "import os; os.system('touch out/r.txt')" """,
        """node -e 'require("fs").writeFileSync("out/r.txt", "hi")'""",
        """perl -e 'open(F, ">out/r.txt")'""",
        """awk 'BEGIN { print "hi" > "out/r.txt" }'""",
        ("Write", f"{PROJECT}/out/r.txt"),
        ("Edit", "out/r.txt"),
    ],
)
def test_spellings_of_one_write(spelling):
    assert aims(spelling) == [("out/r.txt", "write")]


@pytest.mark.parametrize(
    "spelling",
    [
        "git push",
        "git push -f origin feature/v1.x",
        "/usr/bin/git -C /srv/repo push",
        "cd api && GIT_TRACE=1 timeout 30 git push 2>&1 | tail -n 5",
        "sh -c \"git 'push'\"",
        "eval git push",
        """python3 -c "import subprocess; subprocess.run(['git', 'push'])" """,
    ],
)
def test_spellings_of_one_subcommand(spelling):
    assert aims(spelling) == [("git push", "use")]


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("rm -rf build/", ("build", "remove")),
        ("find build -delete", ("build", "remove")),
        ("""python -c 'import shutil; shutil.rmtree("build")'""", ("build", "remove")),
        ("grep -A 2 KEY .env", (".env", "read")),
        ("ls -la .env", (".env", "look")),
        ('cat "my notes.md"', ("my notes.md", "read")),
        ("bash deploy.sh", ("deploy.sh", "use")),
        ("./deploy.sh --now", ("deploy.sh", "use")),
        ("python3.12 -m pip install left.pad", ("pip install", "use")),
        ("npm i left-pad", ("npm install", "use")),
        ("npm run lint", ("npm run lint", "use")),
        ("cd api && ls -la", ("ls", "use")),
        ("curl -s https://me:pw@example.com/a?x=1", ("example.com/a", "fetch")),
        ("echo 'a > b.txt' # > c.txt", ("echo a > b.txt", "use")),
    ],
)
def test_other_targets(spelling, expected):
    assert aims(spelling) == [expected]


@pytest.mark.parametrize(
    ("program", "code"),
    [
        ("python3", "for p in ['a', 'b']:\n    if os.path.isdir(p): shutil.rmtree(p)\n    else: os.remove(p)"),
        ("python3", "doomed = (Path('a'), Path('b'))\nfor each in doomed:\n    each.unlink(missing_ok=True)"),
        ("python3", "for name in ('a', 'b'):\n    p = pathlib.Path(name)\n    shutil.rmtree(p, ignore_errors=True)"),
        ("python3", "[shutil.rmtree(p) for p in ['a', 'b']]"),
        ("python3", f"root = Path('{PROJECT}')\nfor name in ['a', 'b']:\n    shutil.rmtree(root / name)"),
        (".venv/bin/python", f"os.remove(os.path.join('{PROJECT}', 'a')); os.rmdir('b')"),
        ("node", "for (const d of ['a', 'b']) fs.rmSync(d, {recursive: true})"),
        ("node", "['a', 'b'].forEach((d) => fs.rmSync(d))"),
        ("ruby", "['a', 'b'].each { |d| FileUtils.rm_rf(d) }"),
    ],
)
def test_an_inline_script_is_followed_through_its_variables(program, code):
    assert aims(f"{program} - <<'EOF'\n{code}\nEOF") == [("a", "remove"), ("b", "remove")]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("p = 'a.txt'\nold = open(p).read()\np = 'b.txt'\nopen(p, 'w').write(old)", [("b.txt", "write")]),
        ("names = ['a.txt']\nnames.remove('a.txt')", [("a.txt", "use")]),
        ("(Path.home() / 'shop' / 'a.txt').write_text('x')", [("a.txt", "write")]),
        ("shutil.copy('a.txt', 'b.txt')", [("b.txt", "write")]),
    ],
)
def test_an_inline_script_changes_only_what_it_says(code, expected):
    assert aims(f"python3 - <<'EOF'\n{code}\nEOF") == expected


PIECES = [*"'\"\\<>|&;()$`\n =-#", "<<", "cd", "sudo", "bash", "-c", "python", "cp", "git", "a.txt", "find", "-name"]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=400, database=None)
@given(
    st.text()
    | st.lists(st.sampled_from(PIECES)).flatmap(lambda words: st.sampled_from([" ".join(words), "".join(words)]))
)
def test_any_text_has_a_target(text):
    assert targets(call(text))


def test_variables_cannot_grow_without_bound():
    assert aims("cd $PWD$PWD; a=$a$a$PWD; " * 20 + "touch /x") == [("/x", "write")]
