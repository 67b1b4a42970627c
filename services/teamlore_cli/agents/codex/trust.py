"""Whether Codex runs a repo's hooks. It skips them silently until the person has trusted them."""

import hashlib
import json
import tomllib
from pathlib import Path

from pydantic import BaseModel
from pydantic.alias_generators import to_snake

from teamlore.common.json_types import JsonObject
from teamlore_cli.setup import commands, detection

_TRUST_PROJECT = "Start `codex` here, and trust this folder and then its hooks."
_TRUST_HOOKS = "Start `codex` here, and trust the new or changed hooks in /hooks."


class _Project(BaseModel):
    trust_level: str | None = None


class _HookState(BaseModel):
    trusted_hash: str | None = None
    enabled: bool = True


class _HookStates(BaseModel):
    state: dict[str, _HookState] = {}


class _Config(BaseModel):
    """The parts of the person's `config.toml` in which Codex keeps what they trust."""

    projects: dict[str, _Project] = {}
    hooks: _HookStates = _HookStates()


class _HookGroup(BaseModel):
    matcher: str | None = None
    hooks: list[JsonObject] = []


class _HooksFile(BaseModel):
    hooks: dict[str, list[_HookGroup]] = {}


def find_obstacle(config_path: Path, root: Path, hooks_name: str) -> str | None:
    """Say what the person has yet to trust, according to Codex's own configuration."""
    # In a linked worktree, Codex takes both the trust and the hooks from the main checkout.
    main_root = detection.main_checkout(root)
    hooks_path = main_root / hooks_name
    if not hooks_path.exists():
        return f"It takes the hooks from the main checkout. Run `teamlore setup` in {main_root}."
    if not config_path.exists():
        return _TRUST_PROJECT
    try:
        config = _Config.model_validate(tomllib.loads(config_path.read_text("utf-8-sig")))
    except (OSError, ValueError):
        return f"Mend {config_path}, which cannot be read."
    try:
        hooks_file = _HooksFile.model_validate_json(hooks_path.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return f"Mend {hooks_path}, which cannot be read."

    project = config.projects.get(str(root)) or config.projects.get(str(main_root))
    if project is None or project.trust_level != "trusted":
        return _TRUST_PROJECT
    for place, digest in _digests_of_our_hooks(hooks_file).items():
        state = config.hooks.state.get(f"{hooks_path}:{place}")
        if state is None or state.trusted_hash != digest or not state.enabled:
            return _TRUST_HOOKS
    return None


def _digests_of_our_hooks(hooks_file: _HooksFile) -> dict[str, str]:
    """Return each teamlore hook's digest, by its place in the file, such as `stop:0:0`."""
    digests = {}
    for event, groups in hooks_file.hooks.items():
        event_name = to_snake(event)
        for group_number, group in enumerate(groups):
            for hook_number, hook in enumerate(group.hooks):
                if commands.is_our_hook(str(hook.get("command"))):
                    place = f"{event_name}:{group_number}:{hook_number}"
                    digests[place] = _digest(event_name, group.matcher, hook)
    return digests


def _digest(event_name: str, matcher: str | None, hook: JsonObject) -> str:
    """Hash a hook as Codex does, so that its trust ends when the command or the timeout changes."""
    identity = {"event_name": event_name, "hooks": [{"async": False, **hook}]}
    if matcher is not None:
        identity["matcher"] = matcher
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"))
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
