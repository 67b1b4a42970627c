import pytest
from hypothesis import given
from hypothesis import strategies as st

from teamlore.common.redaction import redact
from teamlore.common.sanitize import sanitize

# Made up, and joined here so that no scanner takes this file for a leak.
RANDOM = "Zq7" + "x9Lm2" * 7
HEX = "c4" + "9e07b" * 6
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
    ("take my access token {} and retry", RANDOM),
    ("the OpenAI key is {}", RANDOM),
    ("new api key {}", HEX),
    ("The token for our release bot is {}, keep it.", HEX),
    ("password for the old router: {}", "Tulip77!"),
    ("**Secret:**\r\n\r\n```text\n{}\n```", RANDOM),
    ("token：{}", HEX),
    ("Password:\n{}\nUser: root", "Tulip77x"),
    ("数据库密码是{}请试试", "Tulip77x"),
    ("APIキー：{}", RANDOM),
    ("Mein Kennwort ist {}", "Tulpe77x"),
    ("Mot de passe : {}", "Tulipe77"),
    ("contraseña = {}", "Tulipan77"),
    ("Пароль от сервера: {}", "Tulip77x"),
    ("вот токен {}", RANDOM),
    ("https://b.test/o?X-Amz-Expires=60&X-Amz-Signature={}&v=2", HEX),
    ("https://b.test/o?se=1&amp;sig={}", RANDOM + "%3D"),
    ("https://b.test/geo?q=oslo&key={}", HEX),
    ("Ocp-Apim-Subscription-Key: {}", HEX),
    ('{{"mapboxKey": "{}"}}', RANDOM),
    ("stripe_key = '{}'", RANDOM),
    ("MAPS_KEY={}", "abcdefgh"),
    ("MAPS_KEY={}", "xQ7b-Lm2_vR9t-kZ4w"),
    ("curl -H 'cookie: lang=en; tz=UTC; sid={}; seen=1'", HEX),
    ("curl --cookie 'lang=en; sid={}' https://x.test", HEX),
    ("redis-cli -h cache -p 6380 -a {} info", "opensesame"),
    ("mongosh -u app -p '{}'", "opensesame"),
    ("sqlcmd -S db -U sa -P {}", "opensesame"),
    ("mysqldump -u root -p{} shop", "opensesame"),
    ("use {} for it", "sk-" + RANDOM),
    ("use {} for it", "sk-" + HEX),
    ("use {} for it", "sb_" + "secret_" + RANDOM),
    ("use {} for it", "shp" + "ss_" + HEX),
    ("use {} for it", "doo" + "_v1_" + HEX + HEX),
    ("use {} for it", "hvb" + "." + RANDOM),
    ("use {} for it", "lin_" + "api_" + RANDOM),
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
    "Is Vec<Private> sized? And Map<Private, Key>? Why does <Private> render twice?",
    "<Private/> and <Private path='/me' /> both redirect.",
    "<Private><Settings /></Private> and <Private role={admin}>Hi</Private>",
    'axios.get(url, { credentials: "include" })',
    "THEME_KEY = 'shop:theme-v2'; PARTITION_KEY=tenant; ORDER_KEY=due_date",
    f"cacheKey = '{HEX}', Idempotency-Key: {HEX}, publicKey: {RANDOM}",
    "const translationKey = 'checkout.step2.confirmButtonLabel'",
    f"The row with key {HEX} is gone. The token fix is in {HEX}.",
    "token = md5(body); secret = b64decode(raw); password = pbkdf2(raw, salt)",
    "{ secret: hs256Secret, token: oauth2Token }",
    'mask_token = "[MASK]"',
    "The secret is sha256-hashed, and the password is utf8-encoded.",
    """'?token=' + token + '&page=' + page, "password="+pw+"&a", print("secret:", s, "ok")""",
    "Merge sk-482-retry-failed-webhooks-v2 and sk-proj-7-new-billing-page",
    "TokenUsage: &usage.Tokens{ and CountTokenUsage: 1.467625ms",
    f"API key:\nhttps://vault.test/ui/{HEX} and the key is keys/{HEX}.pem",
    "Пароль: обязательное поле. Passwort: erforderlich",
    "Set-Cookie: lang=en; Domain=shop2.example.test; Max-Age=3600",
    "if not password:\n    attempt2 = ask()",
    "password:\n  stage_2:\n    rotate: weekly",
    "The password for each tenant is automatically-generated.",
    "redis-cli ping && ls -a build",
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


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Vec<Private> fails <private>at my clinic</private> too", "Vec<Private> fails # too"),
        ("I earn<Private>90k</Private> now", "I earn# now"),
        ("I earn <Private>90k", "I earn #"),
        ("Hi.\n<Private> I earn 90k", "Hi.\n#"),
    ],
)
def test_private_span_is_still_cut_where_it_could_be_code(text, kept):
    assert redact(text) == kept.replace("#", "[REDACTED:private]")


def test_rest_of_a_url_or_header_survives():
    text = f"https://b.test/o?sig={RANDOM}&v=2\nCookie: a={HEX}; lang=en; b={HEX}\nrev={HEX}"
    assert redact(text) == (
        "https://b.test/o?sig=[REDACTED:token]&v=2\n"
        f"Cookie: a=[REDACTED:token]; lang=en; b=[REDACTED:token]\nrev={HEX}"
    )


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
