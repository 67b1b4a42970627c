"""What a secret looks like. `redaction` applies these rules, in their order.

Every pattern must run in linear time, so repeats are bounded or possessive (`*+`, `++`). The part
of a match to replace is its group `secret`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from teamlore.common import secret_labels
from teamlore.common.secret_labels import NAME_HINTS, SECRET_NAME, VALUE
from teamlore.common.secret_values import (
    is_code,
    is_literal,
    is_slug,
    looks_generated,
    looks_random,
)

_Confirm = Callable[[re.Match[str], str], bool]

# How other services' tokens begin. A long random string must follow.
_TOKEN_PREFIXES = (
    *("sb_secret_", "sbp_"),  # Supabase
    *("shpat_", "shpca_", "shppa_", "shpss_"),  # Shopify
    *("dop_v1_", "doo_v1_", "dor_v1_"),  # DigitalOcean
    *("hvs.", "hvb.", "hvr."),  # Vault
    *("dp.st.", "dp.pt."),  # Doppler
    *("glrt-", "gldt-", "glptt-"),  # GitLab
    *("glsa_", "glc_"),  # Grafana
    *("sntrys_", "sntryu_"),  # Sentry
    *("sq0atp-", "sq0csp-"),  # Square
    "AGE-SECRET-KEY-",
    "ATATT",  # Atlassian
    "dapi",  # Databricks
    "dckr_pat_",  # Docker Hub
    "figd_",  # Figma
    "GOCSPX-",  # Google OAuth
    "lin_api_",  # Linear
    "lsv2_",  # LangSmith
    "nfp_",  # Netlify
    "NRAK-",  # New Relic
    "ntn_",  # Notion
    "nvapi-",  # NVIDIA
    "pcsk_",  # Pinecone
    "PMAK-",  # Postman
    "pplx-",  # Perplexity
    "pscale_",  # PlanetScale
    "r8_",  # Replicate
    "rubygems_",
    "tskey-",  # Tailscale
    "tvly-",  # Tavily
)
# What comes just before a password in a command.
_PASSWORD_OPTIONS = (
    r"curl [^\n]{0,300}?(?:-u|--user) +[\"']?[^\s:]{1,100}:",
    r"mysql\w{0,20} [^\n]{0,200}? -p",
    r"sshpass +-p *[\"']?",
    r"(?:docker|podman|az|oc) login [^\n]{0,200}?(?<= )-p +[\"']?",
    r"(?:redis|valkey)-cli [^\n|;&]{0,200}?(?<= )(?:-a|--pass) +[\"']?",
    r"mongo(?:sh|dump|restore) [^\n|;&]{0,200}?(?<= )-p +[\"']?(?!-)",
    r"sqlcmd [^\n|;&]{0,200}?(?<= )-P +[\"']?",
)


def _is_any_literal(_: re.Match[str], value: str) -> bool:
    return is_literal(value)


def _is_random_literal(_: re.Match[str], value: str) -> bool:
    return is_literal(value) and looks_random(value) and not is_code(value)


def _is_generated(_: re.Match[str], value: str) -> bool:
    return looks_generated(value)


def _is_no_slug(_: re.Match[str], value: str) -> bool:
    return not is_slug(value)


class Rule(NamedTuple):
    # The kind in `[REDACTED:<kind>]`.
    kind: str
    # The pattern runs only on text that holds one of these, in lower case.
    hints: tuple[str, ...]
    # Compiled on first use, so that a hook pays only for the rules that its text needs.
    pattern: str
    # Given a match and its value without quotes, it says whether that really is a secret.
    confirm: _Confirm = _is_any_literal
    # If given, the pattern runs only on the parts of the text that match this.
    within: str | None = None


def _vendor_token(
    kind: str, hints: tuple[str, ...], pattern: str, confirm: _Confirm = _is_any_literal
) -> Rule:
    """Make the rule for a token with a known prefix, such as `ghp_`."""
    return Rule(kind, hints, rf"(?<![A-Za-z0-9_-])(?P<secret>{pattern})", confirm)


PRIVATE_KEY = Rule(
    "private_key",
    ("private key",),
    # A key that was cut short has no END line.
    (
        r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
        r"(?:(?:[^-]|-(?!----))*+-----END [A-Z ]{0,40}-----"
        r"|(?:(?:\s|\\n)*+[A-Za-z0-9+/=]{16,})*+))"
    ),
)

RULES = (
    PRIVATE_KEY,
    _vendor_token("aws_key", ("akia", "asia"), r"(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    _vendor_token(
        "github_token",
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"(?:gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})",
    ),
    _vendor_token("teamlore_token", ("tlore_",), r"tlore_[\w-]{40,}"),
    _vendor_token("gitlab_token", ("glpat-",), r"glpat-[\w-]{16,}"),
    _vendor_token("slack_token", ("xox", "xapp-"), r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}"),
    _vendor_token(
        "api_key",
        ("sk-",),
        r"sk-(?:(?:ant|proj|or)-[\w-]{12,}|(?=[a-z_-]*+[A-Z\d])[\w-]{20,})",
        _is_no_slug,
    ),
    _vendor_token(
        "api_key",
        ("k_live_", "k_test_", "whsec_"),
        r"(?:[sr]k_(?:live|test)|pk_live|whsec)_\w{12,}",
    ),
    _vendor_token("api_key", ("aiza", "ya29."), r"(?:AIza[\w-]{30,}|ya29\.[\w-]{20,})"),
    _vendor_token(
        "api_key", ("hf_", "npm_", "gsk_", "xai-"), r"(?:hf_|npm_|gsk_|xai-)[A-Za-z0-9]{30,}"
    ),
    _vendor_token(
        "api_key", ("pypi-ag", "sg."), r"(?:pypi-Ag[\w-]{40,}|SG\.[\w-]{16,}\.[\w-]{30,})"
    ),
    _vendor_token(
        "api_key",
        tuple(prefix.lower() for prefix in _TOKEN_PREFIXES),
        rf"(?:{'|'.join(map(re.escape, _TOKEN_PREFIXES))})[\w.=+/-]{{20,4096}}",
        _is_generated,
    ),
    _vendor_token("jwt", ("eyj",), r"eyJ[A-Za-z0-9_-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}"),
    Rule(
        "webhook",
        ("hooks.slack.com", "/api/webhooks/"),
        r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]+)",
    ),
    Rule(
        "password",
        ("://",),
        # postgres://user:PASSWORD@host
        r"://[^\s:/@\[]{0,200}:(?!\d+[/?])(?P<secret>[^\s/]{1,300}|[^\s@]{1,100})@",
    ),
    Rule(
        "token",
        ("://",),
        # https://TOKEN@host
        r"://(?P<secret>[\w-]{16,300})@",
        _is_random_literal,
    ),
    Rule(
        "token",
        ("bearer", "authorization"),
        # Authorization: Bearer TOKEN
        (
            r"(?i:\bbearer|authorization[\"']?: *[\"']?(?:basic|token)) +"
            r"(?P<secret>[\w.~+/=-]{8,})"
        ),
        _is_random_literal,
    ),
    Rule(
        "password",
        ("curl ", "mysql", "sshpass", " login ", "-cli ", "mongo", "sqlcmd "),
        rf"(?:{'|'.join(_PASSWORD_OPTIONS)})(?P<secret>[^\s\"']+)",
    ),
    Rule(
        "token",
        ("sig=", "signature=", "key=", "code=", "auth=", "hmac="),
        # A signed URL, or one that holds a key.
        (
            r"(?:[?&]|&amp;)(?i:sig|(?:[a-z_-]{1,12}[_-])?signature|key|code|auth|hmac)="
            r"(?P<secret>[\w%.~+/=-]{16,4096})"
        ),
        _is_generated,
    ),
    Rule("secret", NAME_HINTS, secret_labels.ASSIGNMENT, secret_labels.is_assigned_secret),
    Rule("secret", ("key",), secret_labels.KEY_ASSIGNMENT, secret_labels.is_assigned_key),
    Rule(
        "secret",
        NAME_HINTS,
        # --api-key SECRET, "the token is SECRET", or ENV MY_TOKEN SECRET
        (
            rf"(?:(?i:--[a-z-]{{0,20}}{SECRET_NAME}|{SECRET_NAME} is:?|_{SECRET_NAME})"
            rf"|_KEY) {VALUE}"
        ),
        _is_random_literal,
    ),
    Rule(
        "secret",
        NAME_HINTS,
        # As a Kubernetes variable, an XML element, a call's two arguments, or in SQL.
        rf"(?i:{SECRET_NAME})(?:[\"']?\s{{1,40}}value: +[\"']?|>|[\"'], ?[\"']|(?<=PASSWORD) ')"
        r"(?P<secret>[^\s\"'<]{8,4096})",
        _is_random_literal,
    ),
    Rule(
        "token",
        ('"auth"', "-key-data"),
        # A login in Docker's configuration, or a key in a kubeconfig.
        r"(?:\"auth\": ?\"|-key-data: +)(?P<secret>[^\s\"';]{16,})",
        _is_random_literal,
    ),
    Rule(
        "token",
        ("cookie",),
        # The value of each cookie in a header.
        r"[ :;\"'](?!(?i:domain|path)=)[\w.-]{1,60}=(?P<secret>[^\s\"';]{16,4096})",
        _is_random_literal,
        within=r"(?i:cookie[\"']?:|--cookie) *[\"']?[^\n\"']*+",
    ),
    Rule(
        "secret",
        secret_labels.LABEL_HINTS,
        secret_labels.LABELLED,
        secret_labels.is_labelled_secret,
    ),
)
