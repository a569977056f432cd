"""NULL, and the text `null` in any case, are one key to each of dble's functions."""

# mypyc: compile


def is_null(key: str) -> bool:
    return len(key) == 4 and key.lower() == "null"


def explain_null(position: int) -> str:
    fate = f"takes position {position}" if position >= 0 else "has no node, as there is no default"
    return f"NULL, also as the text null, {fate}"
