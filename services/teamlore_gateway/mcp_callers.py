"""Decide whether a request to `/mcp` is an agent's, whatever token it has."""

from teamlore.common.profiles import Profile

# These list the tools of reviewers and operators. A person's own program asks for one by name.
_PROFILES_FOR_PEOPLE = (Profile.REVIEW, Profile.OPERATOR, Profile.WORKSPACE_ADMIN, Profile.ALL)
# How the User-Agent header of each coding agent begins. Gemini CLI sends only "node".
_AGENT_PROGRAMS = ("claude-code", "codex", "copilot-cli", "cursor", "node", "opencode")


def is_agent(profile_in_url: str | None, user_agent: str) -> bool:
    if profile_in_url not in _PROFILES_FOR_PEOPLE:
        return True
    return user_agent.lower().startswith(_AGENT_PROGRAMS)
