"""The scopes that one person reads when they ask about a repo."""

from dataclasses import dataclass

from teamlore.scopes.models import Scope

# It tells an agent what not to repeat, since the conversation that it is in may not be private.
PRIVATE_MARK = "private: not for the team"


@dataclass(frozen=True)
class Reach:
    # None if it holds nothing yet.
    scope: Scope | None
    # The reader's private conversations in that repo, if they have any.
    private: Scope | None
    # Only the reviewed memories of these may be read.
    ancestors: list[Scope]

    @property
    def own(self) -> list[Scope]:
        """The scopes whose turns may be read too."""
        return [scope for scope in (self.scope, self.private) if scope]

    @property
    def own_ids(self) -> list[int]:
        return [scope.id for scope in self.own]

    @property
    def all_ids(self) -> list[int]:
        return self.own_ids + [ancestor.id for ancestor in self.ancestors]

    @property
    def reviewed_only(self) -> bool:
        """The repo's setting, which holds for private conversations too."""
        return self.scope is not None and self.scope.reviewed_only

    def is_private(self, scope_id: int) -> bool:
        return self.private is not None and self.private.id == scope_id
