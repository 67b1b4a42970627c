"""Targets are a staged proposal's preconditions. Drift is a target that no longer holds."""

from pydantic import BaseModel, Field

from teamlore.common import sections
from teamlore.common.sections import Section
from teamlore_cli.notes import headings
from teamlore_cli.notes.results import Drift

# The policies, as `target-checksums.json` names them. Whatever the stored name says, a policy
# applies to a section if the target has a `section_id`, and otherwise to the whole file.
REQUIRE_SAME_CONTENT = "require_section_content_match"
REQUIRE_RESOLVABLE = "require_section_resolvable"
REQUIRE_ABSENT = "require_file_absent"
REQUIRE_PRESENT = "require_file_present"

# The state of a target is one of these, or else the hash of its content.
_PRESENT = "present"
_ABSENT = "absent"
# The file is there, but the section is gone.
_MISSING = "missing"


class Target(BaseModel):
    """A section that a proposal relies on, or a whole file if there is no `section_id`."""

    path: str
    section_id: str = ""
    policy: str
    hash: str = ""
    # The parent headings and own heading of a section with no anchor. Its id is generated from
    # its heading, so after an edit the same id could name another section.
    trail: list[str] = Field(default_factory=list)

    def section_in(self, text: str) -> Section | None:
        """Return the target's section, unless it is gone or another has taken its id."""
        section = headings.section_with_id(text, self.section_id)
        if section and self.trail and self.trail != headings.trail_to(text, section):
            return None
        return section

    def drift_in(self, text: str | None) -> Drift | None:
        """Return how a file's text breaks the policy, if it does. `text` is None for no file."""
        expected = self._expected_state()
        state = self._state_in(text)
        if state == expected:
            return None
        return Drift(
            path=self.path,
            section_id=self.section_id,
            policy=self.policy,
            trail=self.trail,
            expected=expected,
            found=state,
        )

    def _expected_state(self) -> str:
        if self.policy == REQUIRE_ABSENT:
            return _ABSENT
        return self.hash or _PRESENT

    def _state_in(self, text: str | None) -> str:
        if text is None:
            return _ABSENT
        if not self.section_id:
            return sections.hash_of(text) if self.hash else _PRESENT
        section = self.section_in(text)
        if section is None:
            return _ABSENT if self.policy == REQUIRE_ABSENT else _MISSING
        return section.hash_in(text) if self.hash else _PRESENT


def section_target(path: str, text: str, section: Section, policy: str) -> Target:
    """Make a target that finds this section again, even if it has no anchor."""
    trail = [] if section.is_anchored else headings.trail_to(text, section)
    return Target(path=path, section_id=section.id, policy=policy, trail=trail)


def is_changed_content(drift: Drift) -> bool:
    """Tell whether the target is still there, and only its text has changed."""
    is_a_hash = drift["found"] not in (_PRESENT, _ABSENT, _MISSING)
    return drift["policy"] == REQUIRE_SAME_CONTENT and is_a_hash
