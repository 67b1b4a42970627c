"""The parsers of text: redaction, shell commands, Markdown, references and `.teamlore-capture`."""

import contextlib
import itertools

from hypothesis import given
from hypothesis import strategies as st

from teamlore import InvalidRequest
from teamlore.common import sections, shell, signatures, task_text
from teamlore.common.redaction import redact
from teamlore.common.text import storable
from teamlore.lessons.fixes import commands
from teamlore.reading import syntax
from teamlore_cli.capture.control import repo_file
from teamlore_cli.capture.control.files import UnusableSetting
from teamlore_cli.capture.transcripts import shell_steps, tools
from teamlore_cli.notes import splices
from teamlore_cli.notes.rejection import Rejection
from tests.domain.test_redaction import HARMLESS, RANDOM, SECRETS
from tests.fuzz.mutations import fuzzed, texts_like

TOKEN = f"ghp_{RANDOM}"
WITH_SECRETS = texts_like(
    [form.format(secret) for form, secret in SECRETS] + HARMLESS,
    words=["<private>", "</private>", "[REDACTED:secret]", "token=", "password: ", RANDOM],
).map(storable)
COMMANDS = texts_like(
    [
        "cd api && CI=true uv run pytest tests/a.py -k slow 2>&1 | tail -5",
        "(cd web; npm run test:unit -- --watch=false > out.txt) || git -C .. commit -am 'Fix'",
        "cat > notes.md <<'EOF'\n# Notes\nEOF\ngo test ./... # all",
        'dir=$(mktemp -d); export to="$dir/a"; sed -i s/a/b/ $to; git checkout -f -- "${to}"',
    ],
    words=["a=$a$a;", "a=x;", "<<EOF", "cd ", "git ", "&&", "2>&1"],
).map(storable)
NOTES = texts_like(
    [
        "\ufeff# Notes\r\n\r\n## Setup\r\n<!-- @id: setup -->\r\n\r\n- Run.\r\n### Deep\r\nText",
        "Hi.\n\nTitle\n=====\n\n```\n# code\n```\n\n## Title\n**Status:** active\n> # quoted\n",
        "# Active Task\n\n## Goal\n- Ship \\\n  it\n-\n## Next\n- Capsule: `task-capsules/a.md`\n",
    ],
    words=["\n## ", "\n---\n", "\n```", "<!--", "\n    ", "\x0c", "\u2028"],
).map(storable)


@fuzzed(examples=100)
@given(text=WITH_SECRETS)
def test_redaction_is_idempotent_and_finds_a_token_after_any_text(text):
    once = redact(text)
    assert redact(once) == once
    assert TOKEN not in redact(f"{text}\n{TOKEN}\n")
    assert len(signatures.errors_in(f"error: {text}")) <= signatures.MAX_SIGNATURES


@fuzzed(examples=50)
@given(command=COMMANDS)
def test_parts_of_a_command_come_from_it_and_stay_small(command):
    assert all(segment in command for segment in shell.segments(command))
    assert all(check.covers(check) for check in shell.checks_in(command))
    assert len(commands.main_parts(command)) <= len(shell.segments(command))
    line = tools.command_fact(command).command
    assert len(line) <= 400
    assert "\n" not in line
    for step in shell_steps.steps_in(line, "/srv/api"):
        assert 0 < len(step.words) <= len(line)
        assert max(map(len, step.words)) < 1_000_000


@fuzzed(examples=50)
@given(text=NOTES, content=NOTES)
def test_sections_nest_and_an_edit_of_one_keeps_those_before_it(text, content):
    found = sections.parse(text)
    for section in found:
        offsets = [section.start, section.heading_end, section.body_start, section.own_end]
        assert [*offsets, section.end, len(text)] == sorted([*offsets, section.end, len(text)])
    assert all(one.own_end == other.start for one, other in itertools.pairwise(found))
    made_up_ids = [section.id for section in found if not section.is_anchored]
    assert len(set(made_up_ids)) == len(made_up_ids)
    assert all(passage.text in text for passage in sections.passages(text))
    assert all(task_text.parse(text).values())

    if found:
        with contextlib.suppress(Rejection):
            edited = splices.replace_body(text, found[-1], content).applied_to(text)
            headings = [section.heading for section in sections.parse(edited)]
            assert headings[: len(found)] == [section.heading for section in found]


@fuzzed(examples=50)
@given(text=texts_like(["[codex:01ab#12-14 agent]", "key a.b (reviewed)", "E7", "s1 #3+800-"]))
def test_turns_of_a_reference_read_the_same_once_printed(text):
    with contextlib.suppress(InvalidRequest):
        if turns := syntax.parse(text).turns:
            assert syntax.parse(f"s1{turns}").turns == turns


@fuzzed(examples=50)
@given(
    text=texts_like(
        ["# Ours\ncapture: private\npath: secrets/\n", "path: **/*.pem\r\ntext: 'Acme Corp*'\r\n"],
        words=["\npath: ", "\ntext: ", "**/", "[a-", "?"],
    ).map(storable),
    before=st.text(max_size=5),
)
def test_capture_file_is_refused_or_hides_its_texts(tmp_path, text, before):
    (tmp_path / repo_file.NAME).write_bytes(text.encode())
    try:
        exclusions = repo_file.read(str(tmp_path)).exclusions
    except UnusableSetting:
        return
    for listed in exclusions.texts:
        said = f"{before} {listed.strip('*')} in secrets/a.pem"
        assert exclusions.without_texts(said) != said
    assert exclusions.clean("") == ""
