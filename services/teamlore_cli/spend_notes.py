"""Say what a figure of spending includes, in the same words for every command."""

from teamlore.common.money import dollars


def notes_on(batch_usd: float | None, reserved_usd: float | None, is_partial: bool | None) -> str:
    """Describe the parts that are worth a mention. An older gateway sends none of them."""
    notes = []
    if batch_usd:
        notes.append(f"{dollars(batch_usd)} of it in batches")
    if reserved_usd:
        notes.append(f"{dollars(reserved_usd)} more is reserved")
    if is_partial:
        notes.append("partial: this token's repos only")
    return "; ".join(notes)
