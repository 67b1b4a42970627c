"""Find what in Gemini CLI's own settings keeps it from running a repo's hooks."""

import os
from pathlib import Path

from teamlore.common.home import read_json_object
from teamlore.common.json_types import JsonObject
from teamlore_cli.capture.transcripts.records import as_object


def find_obstacle(home: Path, root: Path) -> str | None:
    """Return a sentence that tells the person what to do, or None. `home` is `~/.gemini`."""
    user_file = home / "settings.json"
    user_settings = read_json_object(user_file)
    if user_settings is None and user_file.exists():
        # Gemini CLI allows comments there. Without its settings, a warning would be a guess.
        return None
    user_settings = user_settings or {}
    repo_settings = read_json_object(root / ".gemini" / "settings.json") or {}
    if _checks_trust(user_settings) and not _is_trusted(home, root):
        return "Gemini CLI does not trust this folder. Start it here, and run /permissions."

    hook_settings = as_object(user_settings.get("hooksConfig"))
    hook_settings |= as_object(repo_settings.get("hooksConfig"))
    if hook_settings.get("enabled") is False:
        return "Gemini CLI's hooks are off. Remove hooksConfig.enabled from its settings.json."
    return None


def _checks_trust(settings: JsonObject) -> bool:
    if os.environ.get("GEMINI_CLI_TRUST_WORKSPACE") == "true":
        return False
    folder_trust = as_object(as_object(settings.get("security")).get("folderTrust"))
    return folder_trust.get("enabled") is not False


def _is_trusted(home: Path, root: Path) -> bool:
    """Apply the rules in `trustedFolders.json`. Of those that match, the longest decides."""
    rules = read_json_object(home / "trustedFolders.json") or {}
    for path in sorted(rules, key=len, reverse=True):
        folder = Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)
        if root.is_relative_to(folder.resolve()):
            return rules[path] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False
