"""Install teamlore in a repo's git hooks, and notice when another program has taken it out."""

from collections.abc import Iterable
from pathlib import Path

from teamlore import InvalidRequest
from teamlore.common.findings import Finding
from teamlore.local import checkout
from teamlore_cli import program
from teamlore_cli.continuity import hook_scripts

DEFAULT_HOOKS = ("post-commit", "post-merge")
KNOWN_HOOKS = (*DEFAULT_HOOKS, "pre-commit", "post-checkout")

# Repos can share a hooks folder (core.hooksPath). Only those with this git setting are recorded.
_ENABLED_SETTING = "teamlore.githooks"
# The names of the hooks that were installed, with spaces between.
_NAMES_SETTING = "teamlore.githooknames"


class GitHooks:
    """The hooks of the checkout that contains a folder."""

    def __init__(self, folder: Path) -> None:
        root = checkout.top_level(str(folder))
        if not root:
            raise InvalidRequest(f"{folder} is not in a git checkout.")
        self._root = root
        self._run_by_git = self._rev_parse_path("--git-path", "hooks")
        # Husky writes its folder `_` anew on every `npm install`. Each hook in there has the
        # script `h` run the file of the same name in the folder above, which husky leaves alone.
        self._is_husky = self._run_by_git.name == "_" and (self._run_by_git / "h").is_file()
        # Where teamlore is added.
        self.folder = self._run_by_git.parent if self._is_husky else self._run_by_git

    def is_enabled(self) -> bool:
        return checkout.git(self._root, "config", _ENABLED_SETTING) == "true"

    def installed(self) -> list[str]:
        """Name the hooks that call teamlore."""
        if not self.is_enabled():
            return []
        return [name for name in KNOWN_HOOKS if self._calls_teamlore(name)]

    def lost(self) -> list[str]:
        """Name the hooks that were installed, and no longer call teamlore."""
        if not self.is_enabled():
            return []
        installed = self.installed()
        # An earlier version did not record the names.
        expected = self._recorded_names() or installed or DEFAULT_HOOKS
        return [name for name in expected if name not in installed]

    def install(self, names: Iterable[str]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for name in names:
            if self._is_husky:
                hook_scripts.add_block_to_shell_script(self.folder / name, _command_for(name))
                # An earlier version wrote here, and both would run.
                hook_scripts.remove_block(self._run_by_git / name)
            else:
                hook_scripts.add_block(self.folder / name, _command_for(name))
        checkout.git_or_raise(self._root, "config", _ENABLED_SETTING, "true")
        checkout.git_or_raise(self._root, "config", _NAMES_SETTING, " ".join(self.installed()))

    def uninstall(self) -> None:
        """Stop recording this repo. The scripts stay if other repos share them."""
        checkout.git(self._root, "config", "--unset", _ENABLED_SETTING)
        checkout.git(self._root, "config", "--unset", _NAMES_SETTING)
        if self._may_be_shared():
            return
        for name in KNOWN_HOOKS:
            for script in self._scripts(name):
                hook_scripts.remove_block(script)

    def _scripts(self, name: str) -> set[Path]:
        """Return the files that run for a hook: one, or two with husky."""
        return {self._run_by_git / name, self.folder / name}

    def _calls_teamlore(self, name: str) -> bool:
        return any(hook_scripts.has_block(script) for script in self._scripts(name))

    def _recorded_names(self) -> list[str]:
        names = checkout.git(self._root, "config", _NAMES_SETTING) or ""
        return names.split()

    def _may_be_shared(self) -> bool:
        """Tell whether the hooks folder is outside this repo, so that others may use it too."""
        git_directory = self._rev_parse_path("--git-common-dir")
        if self.folder.is_relative_to(git_directory):
            return False
        return not self.folder.is_relative_to(self._root)

    def _rev_parse_path(self, *options: str) -> Path:
        path = checkout.git_or_raise(self._root, "rev-parse", "--path-format=absolute", *options)
        return Path(path)


def check(folder: Path) -> Finding | None:
    """Check the git hooks for `doctor`. There is no finding unless they were installed."""
    if not checkout.top_level(str(folder)):
        return None
    hooks = GitHooks(folder)
    if not hooks.is_enabled():
        return None
    lost = hooks.lost()
    if not lost:
        return Finding("Git hooks", True, f"{', '.join(hooks.installed())}.")
    options = " ".join(f"--hook {name}" for name in lost)
    detail = f"teamlore is gone from {', '.join(lost)} in {hooks.folder}."
    fix = f"Run `teamlore git-hooks install {options}`, also whenever a hook manager rewrites them."
    return Finding("Git hooks", False, detail, fix)


def _command_for(name: str) -> str:
    """Return the shell command that calls teamlore, if the repo has enabled that."""
    is_disabled = f'[ "$(git config {_ENABLED_SETTING})" != true ]'
    call = f"{program.EXTEND_PATH} teamlore git-hook {name} </dev/null >/dev/null 2>&1"
    # The closing `|| :` ignores a failure, so that teamlore never blocks a git command.
    return f"{is_disabled} || {call} || :"
