"""Values that are secrets because the words before them say so."""

import re
from collections.abc import Iterator

from retentiond.checks.secrets.shapes import COMMIT_LENGTH, HEX, LABEL, UUID, Match, is_placeholder, looks_random
from retentiond.checks.text import linear

_NOUN = r"(?:key|token|secret|bearer|密钥|秘钥|令牌|ключ|токен|секрет|キー|トークン|clave|clé|schlüssel)"
_PROVIDER = (
    r"(?:anthropic|openai|azure|aws|mistral|cohere|deepgram|assemblyai|together|fireworks|deepinfra|venice|gemini"
    r"|cloudflare|hetzner|vercel|heroku|datadog|twilio|discord|slack|telegram|mattermost|twitch|gateway)"
)
_JOIN = r"[ _.-]?"
_CREDENTIAL = (
    rf"(?:(?:api|access|auth|bot|refresh|client|app|signing|secret|private|account|subscription){_JOIN}secret"
    rf"|(?:api|access|auth|bot|refresh|bearer){_JOIN}token"
    rf"|(?:api|access|secret|private|account|subscription){_JOIN}key"
    rf"|bearer|api{_JOIN}{_NOUN}|密钥|秘钥|访问令牌|(?:ключ|токен) (?:api|доступа|бота)"
    rf"|{_PROVIDER}(?:'s| 的 ?)?{_JOIN}{_NOUN}|{_NOUN} (?:for |от |для |de )?{_PROVIDER})"
)
# Between a label and its value: markup, and the few words that lead up to a value. A full stop or comma ends it.
_MARKUP = r"(?:[^\pL\pN.,;!?，。；/@]|</?[a-z]{1,6}/?>|```\w+)"
_LINKS = (
    r"(?:is|was|now|to|as|be|will|should|set|changed|updated|rotated|value|here|below|follows|reads|equals|still"
    r"|ist|lautet|jetzt|est|es|é|è|это|теперь|такой|равен|是|为|為|就|改|成|换|如下|现在|は|が|는|은)"
)
_LEAD = rf"(?:{_MARKUP}|{_LINKS})*"
_OWNER = r"(?: (?:for|of|от|для) [\pL\d-]+(?: [\pL\d-]+)?| \([\pL\d -]+\))?"
# "The API key for account <id>" names an id, so after an owner a link must follow.
_OWNED = rf"(?:{_OWNER}{_MARKUP}*(?:[:：=|—→]|{_LINKS}))?"
_NAMES_CREDENTIAL = rf"(?i){_CREDENTIAL}{_OWNED}{_LEAD}$"
_NAMES_NOUN = rf"(?i)(?:^|[^a-z]){_NOUN}{_OWNED}{_LEAD}$|(?-i:[a-z](?:Key|Token|Secret)){_LEAD}$"
_NOT_SECRET = (
    r"(?i)(?:public|pub|publishable|host|ssh|gpg|pgp|cache|idempotency|session|primary|foreign|object|page|doc|file"
    rf"|folder|node|image|sort|site|публичный|открытый){_JOIN}(?:api{_JOIN})?{_NOUN}{_OWNER}{_LEAD}$"
)
# Other words may stand between the label and the value, or change what the value is. That is only worth a flag.
_NEAR_CREDENTIAL = rf"(?i){_CREDENTIAL}(?:[^\pL\pN\n.。]*[\pL'’]+){{0,6}}[,，]?{_MARKUP}*$"
_NAMES_ID = rf"(?i)\b(?:id|commit|hash|sha|ticket|request|account|project|fingerprint|session|in|at|see){_MARKUP}*$"
_INTRODUCED = rf"(?i)(?:[:：=是为は|—–→>\n\t\"'„“«「]| - |\]\(|(?:^|[^a-z]){_LINKS}){_MARKUP}*$"
_NO_COMMIT = r"(?i)(?:deepgram|wandb|datadog|_(?:key|token|secret)\W*[:=])[^\pN]*$"
_NEW_ITEM = r"\pL[ *_`\r]*\n[^\pL\pN]*$"
_LOOK_BACK = 96
_VALUE = re.compile(rb"[A-Za-z0-9+/_~-]{20,}+(?:\.[A-Za-z0-9+/_~-]{6,}+)*+={0,2}")
_PATH = re.compile(rb"~?/(?:[a-z.]+/){2}|~/")
_HEX_VALUE = rf"[0-9a-fA-F]{{32,}}|{UUID.pattern.decode()}"
_HEX_AFTER_NOUN = rf"(?i:{_NOUN})(?:[^\n]*|\W*(?:```\w+\s+)?)(?:{_HEX_VALUE})"

_PASSWORD_WORD = (
    r"(?:pass(?:word|wd|phrase|code|wort)|\bpwd|_pass|kennwort|contraseña|mot de passe|senha|wachtwoord|hasło|şifre"
    r"|пароль|密码|密碼|口令|パスワード|비밀번호)"
)
_PASSWORD = (
    rf"(?i){_PASSWORD_WORD}{_OWNER}[*_`'\" ]*(?:[:：=—是为は]| (?:is|ist|est|es|é|-) )[*_ \t:：]*"
    r"([`'\"“«]?)([^\s`'\"“”«»，。；]+)"
)
_PASSWORD_SIGNS = re.compile(rb"[0-9!@#%^&+]")
_REFERENCE = re.compile(rb"(?i)://|^[~./]|[(<{]|^(?:op|env|process|os)[.:]|1password|^[A-Z_]+_[A-Z0-9_]+$")
_NOT_PASSWORDS = frozenset(
    b"password secret string required optional unknown changed rotated hidden removed stored expired updated".split()
)


def has_label(text: bytes, start: int) -> bool:
    return _before(_NAMES_NOUN, text, start) and not _before(_NOT_SECRET, text, start)


def _before(pattern: str, text: bytes, start: int) -> bool:
    return linear(pattern).search(text[max(0, start - _LOOK_BACK) : start]) is not None


def labelled_values(text: bytes, start: int, end: int) -> Iterator[Match]:
    """The random values in `text[start:end]` that follow a word such as "API key" or "token"."""
    if not linear(f"(?i){_NOUN}").search(text, max(0, start - _LOOK_BACK), end):
        return
    for found in _VALUE.finditer(text, start, end):
        at, value = found.start(), found.group()
        if value.startswith((b"_", b"~~")) and text[at - 1 : at] != b"=":
            mark = value[:2] if value[:1] == value[1:2] else value[:1]
            if value.endswith(mark):
                at, value = at + len(mark), value[len(mark) : -len(mark)]
        strong = _before(_NAMES_CREDENTIAL, text, at)
        near = strong or (_before(_NEAR_CREDENTIAL, text, at) and not _before(_NAMES_ID, text, at))
        if not (near or _before(_NAMES_NOUN, text, at)) or _before(_NOT_SECRET, text, at):
            continue
        if _PATH.match(value) or not looks_random(value):
            continue
        if UUID.fullmatch(value) or (HEX.fullmatch(value) and len(value) == COMMIT_LENGTH):
            # "Rotated the API key (<commit>)" names a commit; "API key: <the same shape>" names a key.
            if not near or not _before(_INTRODUCED, text, at):
                continue
            strong = strong and (len(value) != COMMIT_LENGTH or _before(_NO_COMMIT, text, at))
        elif not strong and value.startswith(b"0x"):
            continue
        # In a list or a log, the last words of one line do not label the id that opens the next.
        if _before(_NEW_ITEM, text, at) and linear(r"[^\pL\n]*\pL").match(text, found.end(), found.end() + 16):
            continue
        yield Match(at, at + len(value), "labelled-secret", strong, LABEL)


def scan(text: bytes) -> Iterator[Match]:
    """Hexadecimal keys and passwords, which only a label gives away. Most text has neither, and is read once."""
    if linear(f"{_HEX_AFTER_NOUN}|(?:{_PASSWORD})").search(text):
        yield from _labelled_hex(text)
        yield from _passwords(text)


def _labelled_hex(text: bytes) -> Iterator[Match]:
    """Hashes and ids are too common to look at one by one, so only those on a line with a label are."""
    for found in linear(_HEX_AFTER_NOUN).finditer(text):
        yield from labelled_values(text, found.start(), found.end() + _LOOK_BACK)


def _passwords(text: bytes) -> Iterator[Match]:
    """People choose passwords that look like words, so a match is never certain."""
    for found in linear(_PASSWORD).finditer(text):
        start, end = found.span(2)
        value = found.group(2).rstrip(b".,;)*")
        if not 6 <= len(value) <= 128 or is_placeholder(value) or _REFERENCE.search(value):
            continue
        stands_alone = value.isalpha() and (found.group(1) or text[end : end + 1] in b"\r\n")
        named = _before(r"[:：=][*_ \t`'\"]*$", text, start) and value == found.group(2)
        if _PASSWORD_SIGNS.search(value) or (stands_alone and named and value.lower() not in _NOT_PASSWORDS):
            yield Match(start, start + len(value), "password", False, LABEL)
