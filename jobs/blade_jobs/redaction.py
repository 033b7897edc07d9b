"""Taking secrets out of text that other programs wrote, before it reaches a message or a log."""

import re

SECRETS = (
    re.compile(r"(?<=://)[^/\s:@]*:[^\s@]*(?=@)"),
    re.compile(
        r"(?i)(?:secret|passw(?:or)?d|token|credential|signature|\bsig|[._-]key)[\w.-]*\s*[=:]\s*(?P<value>\S+)"
    ),
)


def redact(text: str) -> str:
    text = SECRETS[0].sub("***", text)
    return SECRETS[1].sub(lambda found: found[0].removesuffix(found["value"]) + "***", text)
