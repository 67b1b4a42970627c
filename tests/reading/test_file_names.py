"""Files are cited whatever the language of their names, and of the text around them."""

import pytest

from teamlore.common.cited_files import mentioned_paths
from teamlore.common.file_names import names_of
from teamlore.local import freshness
from teamlore_cli.continuity import snapshots
from tests.support.machine import commit, git, new_checkout

FILES = [
    "Makefile",
    ".env",
    "@types/env.d.ts",
    "docs/design.md",
    "docs/Größe.md",
    "docs/设计.md",
    "文档/接口.md",
    "src/用户api.py",
    "src/app.py",
    "docs/डिज़ाइन.md",
    "docs/ออกแบบ.md",
    "docs/می\u200cشود.md",
    "docs/дизайн.md",
]
CITED_BY_TEXT = {
    "Read @docs/design.md and @./Makefile first.": ["Makefile", "docs/design.md"],
    "It is declared in @types/env.d.ts.": ["@types/env.d.ts"],
    "设计写在docs/design.md里面。": ["docs/design.md"],
    "设计写在docs/设计.md里面": ["docs/设计.md"],
    "请看设计.md和app.py的说明": ["docs/设计.md", "src/app.py"],
    "先改src/app.py和docs/design.md再说": ["docs/design.md", "src/app.py"],
    "见文档/接口.md。": ["文档/接口.md"],
    "修改用户api.py的时候": ["src/用户api.py"],
    "先改Makefile和.env里的值": [".env", "Makefile"],
    "詳細はdesign.mdを参照": ["docs/design.md"],
    "설계는 docs/design.md에 있다": ["docs/design.md"],
    "ดูที่ออกแบบ.mdนะ": ["docs/ออกแบบ.md"],
    "יש פרטים ב-docs/design.md": ["docs/design.md"],
    "विवरण docs/डिज़ाइन.md में है": ["docs/डिज़ाइन.md"],
    "در docs/می\u200cشود.md است": ["docs/می\u200cشود.md"],
    "Siehe „docs/Größe.md“.": ["docs/Größe.md"],
    "Siehe docs/Gro\u0308ße.md.": ["docs/Größe.md"],
    "См. «дизайн.md»": ["docs/дизайн.md"],
    "редизайн.md": [],
    "版本是1.5的时候": [],
}


@pytest.fixture
def clone(tmp_path):
    folder = new_checkout(tmp_path / "clone")
    commit(folder, dict.fromkeys(FILES, "One.\n"))
    return folder


def test_text_cites_its_files_and_goes_stale_with_them(clone):
    cites = {text: freshness.cite(text, str(clone)) or {"files": {}} for text in CITED_BY_TEXT}
    assert {text: sorted(each["files"]) for text, each in cites.items()} == CITED_BY_TEXT

    for path in FILES:
        (clone / path).write_text("Two.\n")
    for text, files in CITED_BY_TEXT.items():
        assert freshness.file_states(str(clone), [cites[text]]) == [dict.fromkeys(files, "changed")]


def test_name_is_found_without_a_checkout():
    assert "docs/design.md" in mentioned_paths("设计写在docs/design.md里面。")
    assert mentioned_paths("See @types/env.d.ts.")[0] in names_of("web/@types/env.d.ts")


def test_snapshot_names_files_as_they_are_and_keeps_their_status(clone):
    (clone / "docs/Größe.md").write_text("Two.\n")
    (clone / "docs/设计.md").write_text("Two.\n")
    git(clone, "add", "docs/设计.md")
    state = snapshots.describe_checkout(str(clone))
    assert "```\n M docs/Größe.md\nM  docs/设计.md\n```" in state
    assert "## Staged\n\n```\ndocs/设计.md\n```" in state
    assert "## Diff\n\n```\n docs/Größe.md " in state
    assert "\\" not in state
