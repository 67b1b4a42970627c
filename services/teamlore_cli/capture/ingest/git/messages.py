"""Make a commit's message fit to be shared: no secrets, trailers or e-mail addresses."""

import re

from teamlore.common.redaction import redact_edges
from teamlore.common.text import shorten
from teamlore.local import erased_texts

_MAX_CHARS = 8_000
# Redacting comes before the last cut, which could otherwise leave half of a secret.
_MAX_REDACTED_CHARS = 10 * _MAX_CHARS

# Git takes any `Word: text` for a trailer, but "Reason: it lost data" is what we are after.
_TRAILER = re.compile(
    r"""
    ^(?:
        [ \t]* (?: [\w-]+-(?:by|with) | cc ) :.*                # Signed-off-by: Ana
      | (?: \w+-[\w-]+ | fixes | closes | refs | link ) :[ ]\S+ # Change-Id: I8f2c
      | \(cherry[ ]picked[ ]from[ ]commit[ ]\w+\)
      | \W{0,3} generated[ ]with[ ]\[.*                         # An agent's signature
    )[ \t]*$\n?
    """,
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_ADDRESS = re.compile(
    r"""
    <? (?<![\w.+-])
    (?!git@)                    # A remote's URL
    [\w.+-]{1,64} (?:\[bot\])? @
    (?! v?\d+\.\d | \dx\. )     # react@18.2.0-rc.next, icon@2x.png
    (?:[\w-]+\.)+ [A-Za-z]{2,} >?
    """,
    re.VERBOSE,
)
# The break after a long line, unless a list's item, a table or code follows.
_WRAP = re.compile(r"(?<=.{50})\n {0,3}(?![\s|]|[-*+] |\d+[.)] |```|$)")
_BLANK_LINES = re.compile(r"\n{3,}")


def cleaned(message: str) -> str:
    redacted = redact_edges(message, _MAX_REDACTED_CHARS)[:_MAX_REDACTED_CHARS]
    subject, _, body = redacted.partition("\n")
    body = _TRAILER.sub("", body)
    # People wrap a message by hand, and each line would be taken for a sentence.
    body = _WRAP.sub(" ", body)
    text = _ADDRESS.sub("[e-mail]", f"{subject}\n{body}")
    text = _BLANK_LINES.sub("\n\n", text)
    return shorten(erased_texts.erase_from(text).strip(), _MAX_CHARS)
