import re

from docs.generate import PAGE, reference
from tests.support.transcripts import ROOT


def test_reference_is_current():
    assert PAGE.read_text() == reference(), "Run python -m docs.generate"


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            target = page.parent / path
            assert target.exists(), (page.name, path)
            if anchor:
                assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), anchor
