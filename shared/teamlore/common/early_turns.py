"""A hook can report a turn before its transcript holds it. The id lets the two be matched."""

import hashlib


def early_id(role: str, content: str) -> str:
    return "early:" + hashlib.sha256(f"{role}:{''.join(content.split())}".encode()).hexdigest()[:32]
