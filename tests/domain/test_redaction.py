import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamlore.common.redaction import redact
from teamlore.common.sanitize import sanitize

# Made up, and joined here so that no scanner takes this file for a leak.
RANDOM = "Zq7" + "x9Lm2" * 7
SECRETS = [
    ("export API_KEY={}", "abcdefgh"),
    ("export OPENAI_API_KEY='{}'", "sk-proj-" + RANDOM),
    ("DB_PASSWORD={} ./run", "hunter2"),
    ("  POSTGRES_PASSWORD: {}\n  ports:", "supersecret"),
    ("DB_PASSWORD={}", "Xk9(mQ2vLp"),
    ("API_KEY_PROD={}", RANDOM),
    ("os.environ['API_KEY'] = '{}'", RANDOM),
    ('api_key: str = "{}"', RANDOM),
    ("**API key:** {}", RANDOM),
    ("the password is `{}`", "Hunter2xyz9"),
    ("Server=db;Pwd={};", "opensesame"),
    ("ENV API_KEY {}", RANDOM),
    ("aws configure set aws_secret_access_key {}", RANDOM),
    ("postgres://app:{}@db/main", "ab/Cd9+xyz12"),
    ("https://{}@gitlab.com/a/b", RANDOM),
    ("sshpass -p {} ssh host", "opensesame"),
    ("docker login -u ci -p {}", "opensesame"),
    ("SENTRY_KEY={}", RANDOM),
    ("psql password={}", "correcthorse"),
    ('{{"client_secret": "{}"}}', "two words"),
    ('{{\\"token\\": \\"{}\\"}}', RANDOM),
    ("api_key: {}", RANDOM),
    ("token: none,secret={}", RANDOM),
    ("the password is {}.", "Tr0ub4dor"),
    ("deploy --auth-token {}", RANDOM),
    ("https://x.test/?a=1&access_token={}", RANDOM),
    ("postgres://app:{}@db/main", "p@ss"),
    ("curl -H 'Authorization: Bearer {}'", RANDOM),
    ("curl -u deploy:{} https://x.test", "swordfish"),
    ("use {} for it", "ghp_" + RANDOM),
    ("use {} for it", "AKIA" + "Q7" * 8),
    ("use {} for it", "sk-ant-api03-" + RANDOM),
    ("use {} for it", "sk_live_" + RANDOM),
    ("use {} for it", "xoxb-" + RANDOM),
    ("use {} for it", ".".join(["eyJ" + RANDOM, RANDOM, RANDOM])),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", RANDOM),
    ("-----BEGIN PRIVATE KEY-----\n{}", RANDOM),
]
HARMLESS = [
    "token = lexer.next_token()",
    "max_tokens=4096 and token: expired",
    "password = request.form.password",
    "def login(password: str, token: Token) -> None:",
    "connect(password=password, api_key=api_key)",
    "export API_KEY=$API_KEY or TOKEN=${CI_TOKEN} or SECRET=<your secret>",
    "--- PASS: TestLogin2 and PWD=/srv/api",
    'TOKEN_FILE=token2.txt token_type="bearer" API_KEY = os.getenv("X")',
    "if token == expected: pass",
    "The bearer authentication scheme; task-list-with-a-very-long-name-here",
    "commit 4f9c2ab61d0e7c35b8a9f2d4e6c1b07a3d5e8f90 at http://localhost:8000/@me",
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_secret_is_replaced(template, secret):
    redacted = redact(template.format(secret))
    assert secret not in redacted
    assert "[REDACTED:" in redacted


def test_text_around_a_secret_survives():
    assert redact(f"Set API_KEY={RANDOM}, then run.") == "Set API_KEY=[REDACTED:secret], then run."


@pytest.mark.parametrize("text", HARMLESS)
def test_code_and_prose_are_left_alone(text):
    assert redact(text) == text


@given(st.lists(st.sampled_from([t.format(s) for t, s in SECRETS] + HARMLESS), max_size=6))
def test_redacting_twice_changes_nothing(pieces):
    once = redact("\n".join(pieces))
    assert redact(once) == once


def test_arguments_are_redacted_at_any_depth_but_identifiers_are_not():
    given = {
        "key": "token:abc123",
        "events": [{"metadata": {"password": "plain", "id": [f"TOKEN={RANDOM}"]}}],
    }
    assert sanitize(given) == {
        "key": "token:abc123",
        "events": [
            {"metadata": {"password": "[REDACTED:secret]", "id": ["TOKEN=[REDACTED:secret]"]}}
        ],
    }


@pytest.mark.parametrize(
    "form",
    [
        "API_KEY_SENDGRID=@",
        "TOKEN_REFRESH=@",
        "DB_PASSWORD1=@",
        'apiKeyProd = "@"',
        '"clientSecretValue": "@"',
        "- name: DB_PASSWORD\n  value: @",
        "<password>@</password>",
        "CREATE ROLE app WITH PASSWORD '@'",
        'setdefault("API_KEY", "@")',
        "Cookie: session=@",
        '"auth": "@"',
        "client-key-data: @",
    ],
)
def test_secret_is_found_in_each_form(form):
    value = "q7Zx" * 5
    assert value not in (cleaned := redact(form.replace("@", value)))
    assert redact(cleaned) == cleaned
    assert redact(about := f'tokenId = "{value}", API_KEY_FILE={value}') == about
