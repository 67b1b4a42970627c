"""Find the lines of a command's output that report an error, by how tools in general word them.

Hooks import this module, so patterns are compiled on first use.
"""

import re
from collections import namedtuple
from collections.abc import Iterator

# The kinds of report, the most telling first.
LINT = "lint"
CODE = "code"
WARNING = "warning"
TOOL = "tool"
TEST = "test"

# `rule` is a linter's name for the fault, or "".
ErrorLine = namedtuple("ErrorLine", "kind message rule")

# A longer line is data. The limit also bounds the time that a pattern can take.
_MAX_LINE_CHARS = 600
# What a task runner, a container or a CI log puts before each line, as in `[lint] ` or `web-1 | `.
_PREFIX = (
    r"(?:\[(?!ERROR\]|WARN)[^\]]{1,40}\] ?|[\w.-]+-\d+ +\| |#\d+ \d+\.\d+ "
    r"|[@\w/.-]+[: ](?:build|test|lint|typecheck): |\d{4}[-/]\d\d[-/]\d\d[T ][\d:.,]+Z? ){1,3}"
)
# As in `src/app.go:12:5: `, `src/app.ts(12,5): ` or `App.java:[12,5] `.
_PLACE = r"(?:[A-Z]:)?[^\s:(]+\.[A-Za-z]\w*(?::\d+(?::\d+)?(?::| -)|\(\d+,\d+\):|:\[\d+,\d+\]) +"
_EXCEPTION = r"(?:[\w$]+(?:\.|::))*(?:[A-Z]\w*)?(?:Error|Exception)(?: \[\w+\])?"
_BIOME_RULE = r".*\.\w+:\d+:\d+ (?:lint|assist)/(?P<rule>[\w/]+) .*"
_UNCAUGHT = r"(?:E +|Caused by: |Exception in thread \S+ |Uncaught )"
_UNREACHABLE = r"(?i:permission denied|connection refused|already in use|(?:not|must be) set)\b"

_PATTERNS = (
    # golangci-lint reports the compiler's errors as if they were a rule's.
    (CODE, rf"{_PLACE}(?P<message>[^:\s].*) \(typecheck\)$"),
    (LINT, rf"(?=\S+\.go:){_PLACE}(?P<message>.+) \((?P<rule>[a-z][a-z0-9_]+|[A-Z]+\d+)\)$"),
    # RuboCop
    (LINT, rf"{_PLACE}[CWEF]: (?:\[\w+\] )?(?P<rule>[A-Z]\w+/[\w/]+): (?P<message>.+)"),
    # Ruff, Flake8, Pylint and markdownlint. Ruff may give the place on the next line.
    (LINT, rf"{_PLACE}(?P<rule>[A-Z]{{1,5}}\d{{3,4}}):? (?:\[\*\] )?(?P<message>.+)"),
    (LINT, r"(?P<rule>[A-Z]{1,5}\d{3,4}) (?:\[\*\] )?(?P<message>.+)\n\s*--> "),
    # ESLint and stylelint, Biome, and ShellCheck
    (LINT, r"\s*\d+:\d+ +(?:error|Error:|✖) +(?P<message>\S.*\S)  +(?P<rule>[@\w/-]+)$"),
    (LINT, rf"{_BIOME_RULE}\n\s*[\u00d7✖] (?P<message>.+)"),
    (WARNING, rf"{_BIOME_RULE}\n\s*[!⚠] (?P<message>.+)"),
    (LINT, r"\s*\^[-^]* (?P<rule>SC\d+)(?: \(\w+\))?: (?P<message>.+)"),
    # Clippy, Checkstyle, and a C compiler's warning that counts as an error
    (LINT, r"\s*= help: for further information visit \S+clippy\S+#(?P<rule>\w+)"),
    (LINT, rf"\[(?:ERROR|WARN)\] {_PLACE}(?P<message>.+) \[(?P<rule>[A-Z]\w+)\]$"),
    (LINT, rf"{_PLACE}error: (?P<message>.+) \[-Werror[=,](?:-W)?(?P<rule>[\w+-]+)=?\]$"),
    # Compilers and type checkers
    (CODE, rf"(?:\[ERROR\] |e: |vet: )?{_PLACE}(?:fatal )?error:? (?P<message>.+)"),
    (CODE, rf"(?:vet: )?(?=\S+\.go:\d+:\d+){_PLACE}(?P<message>.+)"),
    (CODE, rf"(?:\[ERROR\] |e: ){_PLACE}(?P<message>.+)"),
    (CODE, r"error ?\[?(?P<message>(?:E|TS)\d+\]?: .+)"),
    (CODE, r".*: (?P<message>undefined reference to .+)"),
    (CODE, r".*(?P<message>import cycle not allowed.*)"),
    # A test that failed: Go, pytest, unittest, Jest, Vitest, Bun, Rust and RSpec
    (TEST, r"--- FAIL: (?P<message>\S+)"),
    (TEST, r"FAILED \S+?::(?P<message>[\w:]+)"),
    (TEST, r"(?:FAIL|ERROR): (?P<message>test\w+) \("),
    (TEST, r"\s*(?:● (?=.* \u203a )|FAIL +\S+ > |\(fail\) )(?P<message>.+?)(?: \[[\d.]+m?s\])?$"),
    (TEST, r"test (?P<message>\S+) \.\.\. FAILED"),
    (TEST, r"rspec \S+ # (?P<message>.+)"),
    # An exception that nothing caught
    (TOOL, rf"{_UNCAUGHT}?(?:Error: |(?={_EXCEPTION}: ))(?P<message>.+)"),
    (TOOL, rf"\S+:\d+:in [`'][^']+': (?P<message>.+ \({_EXCEPTION}\))$"),
    (TOOL, r"(?P<message>panic: .+?)(?: \[recovered.*)?$"),
    (TOOL, r"thread '.+' .*panicked at \S+\n(?P<message>.+)"),
    # Shells
    (TOOL, r"(?:.*: )?(?P<message>command not found: \S+)$"),
    (TOOL, r"(?:.*: )?(?P<message>[^\s:]+: (?:command )?not found)$"),
    (TOOL, r"(?P<message>'\S+' is not recognized as .+)"),
    (TOOL, r"\S+ (?P<message>no matches found): "),
    # Git, package managers and other programs
    (TOOL, r"(?P<message>CONFLICT \(.+|The following paths are ignored .+)"),
    (TOOL, r" ! \[(?:remote )?rejected\] .*\((?P<message>.+)\)$"),
    (TOOL, r"npm (?:ERR!|error) (?!code|path|errno|syscall|command|A complete)(?P<message>\S.+)"),
    (TOOL, r"\s*(?P<message>ERR_[A-Z_]+\s.+)"),
    (TOOL, r"\s*WARN\s+(?P<message>.*\bmissing\b.*)"),
    (TOOL, r"go: (?!downloading|finding|found|added|upgraded|warning)(?P<message>.+)"),
    (TOOL, r"g?make(?:\[\d+\])?: \*\*\* (?!\[)(?P<message>.+)"),
    (TOOL, r"(?:[\w.-]+:? )?(?:(?i:error|fatal):|ERROR|\[ERROR\]|E:) +(?P<message>\S.+)"),
    (TOOL, r"(?:[\w.-]+: )?(?P<message>(?i:unknown|unrecognized|invalid|illegal) [a-z]+\b.+)"),
    (TOOL, r"(?P<message>(?:[\w./-]+: )?(?:Cannot|Could not|Unable to|[Ff]ailed to) .+)"),
    (TOOL, r"[ A-Z]+ (?P<message>Cannot find .+)"),
    (TOOL, r"(?P<message>[\w./-]+: .*\(HTTP \d{3}\))$"),
    (TOOL, rf"(?:\s+{_PLACE})?(?P<message>\S.*{_UNREACHABLE}.*)"),
    (TOOL, r"(?P<message>[\w./-]+: .*: No (?:such file|module named).*|\S+: No module named .+)"),
)

# How formatters say that they would change a file.
_UNFORMATTED = (
    r"(?i:would reformat)|Code style issues found|Formatter would have printed"
    r"|^Diff in \S+(?::| at line )\d+|File is not (?:properly formatted|`\w+`-ed)"
)
# Every report has one of these, so most lines need no pattern.
_MAY_REPORT = (
    r"(?i)err|fail|fatal|exception|panic|not |no |conflict|reject|unknown|unrecognized|invalid"
    r"|illegal|unable|denied|refused|in use|missing|ignored|must|\d:\d|\.\w+:\d"
    r"|\*\*\*|clippy|undefined|●|\bgo: |\bE: |^rspec|\b[A-Z]+\d{3}|HTTP"
)
_ASIDE = r"(?i)(?:warning|hint|note|info|debug):"
_TEST_RUN = (
    r"(?m)^ *(?:\d+ (?:pass|fail)\b|Tests:? +\d)"
    r"|^(?:=== RUN|--- FAIL|\(fail\)|bun test v|FAIL\t\S+\t\d)"
)
# Tests print the errors that they provoke on purpose. Only these are taken from among them.
_BROKEN_SETUP = (
    r"(?i:(?:cannot|could not) find (?:module|package))|^\S+: (?:command )?not found$"
    r"|command not found|^panic: |ECONNREFUSED"
    rf"|was compiled against|{_UNREACHABLE}"
)
# A script may say what is wrong in one plain sentence, and little else.
_MAX_PLAIN_LINES = 8
_PLAIN_COMPLAINT = (
    r"(?i)(?=[a-z])(?=(?:\S+ ){3})[^{}=|]*"
    r"\b(?:not|cannot|must|missing|stale|out of date|requires?|required|at most|locked)\b"
)


def error_lines_in(output: str) -> list[ErrorLine]:
    """List the reports in an output that has no terminal codes, in their order."""
    lines = [_without_prefix(line) for line in output.splitlines() if line.strip()]
    lines = [line for line in lines if not re.match(_ASIDE, line)]
    errors = list(_read_all(lines))
    if re.search(_UNFORMATTED, output, re.MULTILINE):
        errors.insert(0, ErrorLine(LINT, "a file is not formatted", "format"))
    if re.search(_TEST_RUN, output):
        return [error for error in errors if not _may_be_provoked(error)]
    if errors or len(lines) > _MAX_PLAIN_LINES:
        return errors
    return [ErrorLine(TOOL, line, "") for line in lines if re.match(_PLAIN_COMPLAINT, line)]


def _may_be_provoked(error: ErrorLine) -> bool:
    return error.kind == TOOL and not re.search(_BROKEN_SETUP, error.message)


def _read_all(lines: list[str]) -> Iterator[ErrorLine]:
    for line, next_line in zip(lines, [*lines[1:], ""], strict=False):
        error = _read(line, next_line)
        if error and not re.search(_UNFORMATTED, line):
            yield error


def _without_prefix(line: str) -> str:
    if len(line) > _MAX_LINE_CHARS:
        return ""
    prefix = re.match(_PREFIX, line)
    return line[prefix.end() if prefix else 0 :].rstrip()


def _read(line: str, next_line: str) -> ErrorLine | None:
    if not re.search(_MAY_REPORT, line):
        return None
    for kind, pattern in _PATTERNS:
        text = f"{line}\n{next_line}" if r"\n" in pattern else line
        if match := re.match(pattern, text):
            parts = match.groupdict()
            return ErrorLine(kind, parts.get("message", ""), parts.get("rule", ""))
    return None
