from teamlore.common.lessons import BLOCK_END, BLOCK_START, INSTRUCTIONS_SESSION


def test_only_tracked_instruction_files_are_read(app, tmp_path):
    wanted = [
        ".cursor/rules/go.mdc",
        ".cursorrules",
        ".github/copilot-instructions.md",
        "CLAUDE.md",
        "web/é app/AGENTS.md",
    ]
    others = ["README.md", "docs/agents.md", "docs/guide.md", "vendor/lib/AGENTS.md"]
    (tmp_path / "outside.md").write_text("Private.")
    (app.folder / "AGENTS.md").symlink_to("CLAUDE.md")
    (app.folder / "AGENT.md").symlink_to("../outside.md")
    (app.folder / "GEMINI.md").symlink_to("docs/guide.md")
    app.commit("Start", {name: name for name in wanted + others})
    app.write({"CLAUDE.local.md": "Untracked."})
    app.ingest()

    assert app.instructions() == sorted([*wanted, "docs/guide.md"])
    paths = [event["metadata"]["path"] for event in app.stored(INSTRUCTIONS_SESSION)]
    assert paths == sorted([*wanted, "GEMINI.md"])


def test_newest_version_of_each_existing_file_counts(app):
    for text in ("Use tabs.", "Use spaces.", "Use tabs."):
        app.commit("Change", {"CLAUDE.md": text, "web/AGENTS.md": "Run lint."})
        app.ingest()
        assert app.instructions() == ["Run lint.", text]
    assert len(app.stored(INSTRUCTIONS_SESSION)) == 4

    app.git("rm", "-q", "web/AGENTS.md")
    assert [app.ingest().instruction_files for _ in range(2)] == [1, 0]
    assert app.instructions() == ["Use tabs."]
    app.git("reset", "-q", "--hard")
    app.ingest()
    assert app.instructions() == ["Run lint.", "Use tabs."]


def test_lessons_block_and_windows_form_make_no_new_version(app):
    app.commit("Start", {"CLAUDE.md": "Use tabs.\n\nRun lint.\n"})
    app.ingest()
    text = f"\ufeffUse tabs.\n\n{BLOCK_START}\n- A lesson.\n{BLOCK_END}\n\nRun lint.\n"
    app.write({"CLAUDE.md": text.replace("\n", "\r\n")})
    assert app.ingest().instruction_files == 0
    assert app.instructions() == ["Use tabs.\n\nRun lint."]


def test_unreadable_file_is_named_and_keeps_its_stored_text(app):
    app.commit("Start", {"CLAUDE.md": "Use tabs.", "AGENTS.md": "Run lint.", "GEMINI.md": "Test."})
    app.ingest()
    app.write({"CLAUDE.md": "Use spaces.".encode("utf-16"), "AGENTS.md": "word " * 50_000})
    (app.folder / "GEMINI.md").unlink()
    assert app.ingest().warnings == [
        "AGENTS.md was not read: it is over the limit of 200 KiB.",
        "CLAUDE.md was not read: it is not UTF-8.",
    ]
    assert app.instructions() == ["Run lint.", "Test.", "Use tabs."]
