import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewatch.masking import mask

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
    ],
)
def test_plain_text_is_left_alone(text):
    assert mask(text) == text


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from([*TOKENS, *(place.format("x1y2z3") for place in PLACES), "and", "\n"])))
def test_masking_twice_changes_nothing(parts):
    once = mask(" ".join(parts))
    assert mask(once) == once
