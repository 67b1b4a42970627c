import subprocess
import sys

import pytest

from teamlore.common import signatures
from teamlore.common.signatures import digest_of, errors_in, signatures_of

REPORTS = {
    "# shop/cart\n./cart.go:12:5: undefined: taxRate\nFAIL\tshop/cart [build failed]": [
        "undefined: taxRate"
    ],
    "[lint] cart.go:12:5: undefined: taxRate (typecheck)": ["undefined: taxRate"],
    "a/b.go:3:1: Error return value is not checked (errcheck)\n"
    "a/c.go:9:2: G304: Potential file inclusion via variable (gosec)": [
        "lint: errcheck",
        "lint: gosec G304",
    ],
    "go: updates to go.mod needed; to update it:\n\tgo mod tidy": [
        "updates to go.mod needed; to update it"
    ],
    "app/a.py:1:8: F401 [*] `os` imported but unused": ["lint: F401"],
    "B006 Do not use mutable data structures\n --> app/a.py:3:9": ["lint: B006"],
    "Would reformat: app/a.py\n1 file would be reformatted": ["lint: format"],
    'app/a.py:4: error: Name "total" is not defined  [name-defined]': [
        'Name "total" is not defined [name-defined]'
    ],
    'Traceback (most recent call last):\n  File "/home/ann/a.py", line 1, in <module>\n'
    "ModuleNotFoundError: No module named 'yaml'": ["ModuleNotFoundError: No module named 'yaml'"],
    "E   KeyError: 'DB_URL'\nFAILED tests/test_a.py::test_sum - KeyError\n1 failed in 0.2s": [
        "KeyError: 'DB_URL'",
        "test: test_sum",
    ],
    "/src/a.js\n  3:1  error  Unexpected console statement  no-console\n": ["lint: no-console"],
    "src/a.ts:3:1 lint/style/useConst  FIXABLE  ━━━\n\n  ! This let is never assigned.": [
        "lint: style/useConst"
    ],
    "src/a.ts(6,4): error TS2304: Cannot find name 'fetch'.": ["TS2304: Cannot find name 'fetch'"],
    "Error: Cannot find module '@shop/ui'": ["Cannot find module '@shop/ui'"],
    "Error: listen EADDRINUSE: address already in use 127.0.0.1:3000": [
        "listen EADDRINUSE: address already in use <address>"
    ],
    "npm error code ERESOLVE\nnpm error ERESOLVE unable to resolve dependency tree": [
        "ERESOLVE unable to resolve dependency tree"
    ],
    "error[E0432]: unresolved import `serde`\n --> src/a.rs:1:5\nerror: could not compile `a`": [
        "E0432: unresolved import `serde`"
    ],
    "[ERROR] /w/src/App.java:[3,8] package org.slf4j does not exist": [
        "package org.slf4j does not exist"
    ],
    'Exception in thread "main" java.lang.IllegalStateException: pool 7 is closed': [
        "java.lang.IllegalStateException: pool N is closed"
    ],
    "app/a.rb:2:1: C: [Correctable] Style/StringLiterals: Prefer single quotes.": [
        "lint: Style/StringLiterals"
    ],
    "a.rb:1:in `require': cannot load such file -- pg (LoadError)": [
        "cannot load such file -- pg (LoadError)"
    ],
    "a.c:1:10: fatal error: zlib.h: No such file or directory\nmake: *** [all] Error 1": [
        "zlib.h: No such file or directory"
    ],
    "a.c:4:7: error: unused variable 'n' [-Werror=unused-variable]": ["lint: unused-variable"],
    "bash: line 1: protoc: command not found": ["command not found: protoc"],
    "zsh: command not found: protoc": ["command not found: protoc"],
    "sh: 1: protoc: not found": ["command not found: protoc"],
    "fatal: 'main' is already used by worktree at '/home/ann/shop'": [
        "'main' is already used by worktree at '<path>'"
    ],
    "Exit code 1\nthe schema is out of date": ["the schema is out of date"],
    "error: card declined\n(fail) cart > adds tax [0.2ms]\n 1 fail": ["test: cart > adds tax"],
    "--- FAIL: TestSum (0.01s)\n    a_test.go:9: DB_URL is not set\nFAIL": [
        "DB_URL is not set",
        "test: TestSum",
    ],
}


@pytest.mark.parametrize(("output", "expected"), REPORTS.items())
def test_a_report_gives_its_signatures_however_the_terminal_showed_it(output, expected):
    coloured = "\r\n".join(f"\x1b[31m{line}\x1b[0m" for line in output.split("\n"))

    assert signatures_of(output) == expected
    assert signatures_of(coloured) == expected


@pytest.mark.parametrize(
    "output",
    [
        "",
        "[lint] ERROR task failed",
        "exit status 1",
        "1 failed, 3 passed in 0.2s",
        'error: script "lint" exited with code 1',
        "Error: Process completed with exit code 2.",
        "make: *** [Makefile:3: test] Error 1",
        "ls: docs/old: No such file or directory",
    ],
)
def test_a_report_that_says_nothing_has_no_signature(output):
    assert signatures_of(output) == []


def test_one_failure_has_one_signature_on_every_machine():
    report = "error: lock {} held by 0x{} for {} (see {})"
    here = report.format("/home/ann/shop/.lock", "7f3a", "1.5s", "http://ci.test/1")
    there = report.format(r"C:\Users\bo\shop\.lock", "11b0", "20ms", "https://ci.test/22")

    assert signatures_of(here) == ["lock <path> held by <id> for N (see <url>)"]
    assert digest_of(signatures_of(there)[0]) == digest_of(signatures_of(here)[0])


def test_the_searchable_text_keeps_names_and_numbers_but_no_home_folder():
    (error,) = errors_in("error: branch 'fix/tax' has 3 commits in /home/ann/shop")

    assert error.text == "branch 'fix/tax' has 3 commits in shop"


def test_secrets_and_private_spans_are_not_kept():
    token = "ghp_" + "a1B2" * 9
    output = f"fatal: bad token {token}\n<private>\nerror: salary is wrong\n</private>"

    (error,) = errors_in(output)

    assert token not in error.text + error.signature
    assert error.signature.startswith("bad token [REDACTED:")


def test_a_huge_output_gives_a_few_short_signatures_from_its_ends():
    middle = "".join(f"a.go:1:1: undefined: name{number}\n" for number in range(100_000))

    found = signatures_of(f"{'x' * 1_000_000}\n{middle}fatal: {'long ' * 100}")

    assert len(found) == 4
    assert found[-1].startswith("long long")
    assert max(map(len, found)) <= signatures.MAX_CHARS


def test_hooks_can_import_it_without_any_library():
    check = "import sys, teamlore.common.signatures; sys.exit('pydantic' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
