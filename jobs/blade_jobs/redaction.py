"""Taking secrets out of text that other programs wrote, before it reaches a message or a log."""

import re

IN_URI = re.compile(r"(?<=://)[^/\s:@]*:[^\s@]*(?=@)")
NAMED = re.compile(
    r"""(?i)((?:secret|passw(?:or)?d|token|credential|signature|\bsig\b|(?:[._-]|access|account|api)key)"""
    r"""[\w.-]*["']?(?:\s*=|:)\s*|\bBearer\s+)\S+"""
)


def redact(text: str) -> str:
    return NAMED.sub(r"\1***", IN_URI.sub("***", text))
