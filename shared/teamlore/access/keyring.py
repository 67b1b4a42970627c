"""Turn a bearer token into its holder."""

from collections.abc import Mapping

from teamlore.access.principal import Principal
from teamlore.errors import Unauthorized
from teamlore.ids import digest


class Keyring:
    def __init__(self, holders: Mapping[str, Principal]) -> None:
        # Looking up by digest keeps a token's prefix out of the response time.
        self._holders = {digest(token): holder for token, holder in holders.items()}

    def authenticate(self, authorization: str | None) -> Principal:
        scheme, _, token = (authorization or "").partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise Unauthorized("Send a bearer token. Commands read it from TEAMLORE_TOKEN.")
        holder = self._holders.get(digest(token.strip()))
        if holder is None:
            raise Unauthorized("The gateway does not know this bearer token.")
        return holder
