"""The type of JSON that has no fixed shape. It imports nothing heavy, so hooks can use it too."""

from typing import Any

JsonObject = dict[str, Any]
