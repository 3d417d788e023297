"""Whether saved work belongs to a model."""

from typing import Any


def same_model(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return all(one.get(key) == other.get(key) for key in ("weights", "chat_template"))
