import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewatch.masking import mask, mask_start, shorten
from tests.masking.secret_shapes import PLAIN, SHAPES, lines

# Put together here, so that no scanner takes this file for a leak.
BODY = "a1B2c3D4" * 5
TOKENS = [
    *(prefix + BODY for prefix in ("sk-ant-api03-", "sk-", "ghp_", "github_pat_", "glpat-", "xoxb-", "AIza", "npm_")),
    *(prefix + BODY for prefix in ("hf_", "sk_live_", "whsec_", "ya29.")),
    "AKIA" + "ABCD1234" * 2,
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
]
PLACES = [
    "export DB_PASSWORD={} && make",
    "AWS_SECRET_ACCESS_KEY='{}' aws s3 ls",
    'STRIPE_KEY="{}"',
    "PGPASSWORD={} psql",
    "MYSQL_PWD={};",
    "password: {}",
    '{{"apiKey": "{}", "n": 1}}',
    '{{\\"client_secret\\":\\"{}\\"}}',
    "env['TOKEN'] = '{}'",
    "deploy --token {} --fast",
    "deploy --db-password={}",
    "psql postgres://app:{}@db/shop",
    "redis://:{}@cache",
    "https://x.example/a?page=2&key={}&b=1",
    "curl -H 'Authorization: Bearer {}' x",
    'curl -H "authorization: Basic {}"',
    "curl -H 'X-Api-Key: {}'",
    "curl -H 'Cookie: {}'",
    "curl -u admin:{} x",
    "mysql -u root -p{} shop",
    "sshpass -p {} ssh host",
    "docker login -u me -p {}",
    "aws configure set aws_secret_access_key {}",
    "//registry.example/:_authToken={}",
    "-----BEGIN RSA PRIVATE KEY-----{}-----END RSA PRIVATE KEY-----",
    "-----BEGIN OPENSSH PRIVATE KEY-----{}",
]


@pytest.mark.parametrize("token", TOKENS)
def test_known_tokens(token):
    assert mask(f"sent ({token}), and\\n{token}") == "sent ([masked]), and\\n[masked]"


@pytest.mark.parametrize("place", PLACES)
def test_a_secret_is_known_by_its_place(place):
    secret = "sid=hunter2" if "Cookie" in place else "hunter2"
    assert mask(place.format(secret)) == place.format("[masked]")
    assert mask(place.format("[masked]")) == place.format("[masked]")


def test_awkward_secrets():
    assert mask("PASSWORD='two words' x") == "PASSWORD='[masked]' x"
    assert mask("https://me:p@ss@host/a") == "https://me:[masked]@host/a"
    assert mask(f"https://{BODY}@host/a") == "https://[masked]@host/a"
    assert mask(f"https://hooks.slack.com/services/T0/B0/{BODY}") == "https://hooks.slack.com/services/[masked]"
    assert mask("TOKEN=$OTHER PASSWORD=abc") == "TOKEN=$OTHER PASSWORD=[masked]"


@pytest.mark.parametrize(
    "text",
    [
        "Review is not recorded for the edited files",
        "max_tokens=4096 key=name author=me PWD=/srv bypass=1",
        "export TOKEN=$GITHUB_TOKEN",
        "Bypass token: .claude/review-bypass",
        "token: missing",
        "Tests must pass: run npm test",
        "Possible secret: remove it from the file",
        "if token == other: pass",
        "git checkout task-list-of-things-to-do sk-learn-is-a-library",
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "http://localhost:8080/a@b and git@host:team/repo.git",
        "mkdir -p out && docker login --password-stdin host",
        "the bearer of bad news needs authorization: ask the user",
        *lines(PLAIN),
    ],
)
def test_plain_text_is_left_alone(text):
    assert mask(text) == text


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from([*TOKENS, *(place.format("x1y2z3") for place in PLACES), "and", "\n"])))
def test_masking_twice_changes_nothing(parts):
    once = mask(" ".join(parts))
    assert mask(once) == once


@pytest.mark.parametrize("shape", lines(SHAPES))
def test_ordinary_shapes(shape):
    for secret in ("Zq07x7Kp2Lm9Rt4Vw", "hunter2"):
        assert secret[-6:] not in mask(json.dumps({"command": shape.replace("§", secret)}))
        for around in ("{}", "cd shop && {}\nls", "Permission to use Bash with command {} has been denied."):
            if around == "{}" or "\n" not in shape:
                once = mask(around.format(shape.replace("§", secret)))
                assert secret[-6:] not in once and mask(once) == once
                assert once.startswith(around.format(shape)[:3]) and once.endswith(around.partition("{}")[2])


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("TOKEN=abc&&make", "TOKEN=[masked]&&make"),
        ("(TOKEN=abc); ls", "(TOKEN=[masked]); ls"),
        ("sh -c 'TOKEN=abc make all'", "sh -c 'TOKEN=[masked] make all'"),
        ("Password=abc;User Id=sa", "Password=[masked];User Id=sa"),
        ("sshpass -p abc ssh -p 22 host", "sshpass -p [masked] ssh -p 22 host"),
        ("echo abc | sudo -S rm a", "echo [masked] | sudo -S rm a"),
        ("chpasswd <<EOF\na:b\nEOF\nls", "chpasswd <<EOF\n[masked]\nEOF\nls"),
        ("İİİ TOKEN=abc x", "İİİ TOKEN=[masked] x"),
        # As database version 1 holds them.
        ("PASSWORD=[masked]'a b' x", "PASSWORD=[masked] x"),
        ("'Authorization: Token [masked]\"abc\"' x", "'Authorization: Token [masked]' x"),
        ("PASSWORD=[masked]&rest x", "PASSWORD=[masked] x"),
        ("-H 'Authorization: [masked] abc' x", "-H 'Authorization: [masked]' x"),
    ],
)
def test_only_the_secret_goes(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize("shape", ["https://dev:§@host", "echo § | sudo -S ls", "ghp_§"])
@pytest.mark.parametrize("lead", ["", f"TOKEN={'k' * 2040} "])
def test_no_cut_leaves_part_of_a_secret(shape, lead):
    text = lead + shape.replace("§", "Z9" * 20) + " and so on" * 500
    for limit in range(70):
        for cut in (mask_start, shorten):
            assert "Z" not in cut(text, limit) and len(cut(text, limit)) == limit


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.tuples(st.sampled_from(lines(SHAPES + PLAIN)), st.integers(0, 90), st.sampled_from(" \n'\""))))
def test_masking_twice_changes_nothing_in_scraps(scraps):
    once = mask("".join(text.replace("§", "x1y2z3")[:length] + joint for text, length, joint in scraps))
    assert mask(once) == once and (once != "[masked]" or len(scraps) < 2)
