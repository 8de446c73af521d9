"""Secrets that their own shape gives away, where Kingfisher has no rule or one that is too narrow for prose."""

import re
from collections.abc import Iterator

from retentiond.checks.secrets.shapes import FORMAT, Match, is_placeholder, looks_random
from retentiond.checks.text import linear

# Group 1 is the secret. Lengths are open-ended, because providers change them.
_TOKENS = {
    "anthropic-key": r"(sk-ant-[a-z]{2,8}\d\d-[\w-]{40,})",
    "openai-key": r"(sk-(?:proj|svcacct|admin|None)-[\w-]{40,})",
    "openrouter-key": r"(sk-or-v\d-[0-9a-f]{48,})",
    "model-provider-key": r"(sk-(?:(?:api|cp|kimi|sp)-[\w-]{32,}|[A-Za-z0-9]{32,}))",
    "zai-key": r"([0-9a-f]{32}\.[A-Za-z0-9]{16})(?:_|\b)",
    "google-api-key": r"(AIza[\w-]{35,})",
    "google-oauth-secret": r"(GOCSPX-[\w-]{28,})",
    "google-oauth-token": r"(ya29\.[\w-]{50,}(?:\.[\w-]{20,})?|1//0[\w-]{40,})",
    "huggingface-token": r"(hf_[A-Za-z0-9]{34,})",
    "aws-access-key-id": r"((?:AKIA|ASIA)[A-Z2-7]{16})(?:_|\b)",
    "azure-client-secret": r"([\w~.]{3}\dQ~[\w~.-]{30,33}[\w~-])",
    "alibaba-access-key-id": r"(LTAI[A-Za-z0-9]{16,20})(?:_|\b)",
    "tailscale-key": r"(tskey-[a-z]{3,8}-[A-Za-z0-9]{8,}-[A-Za-z0-9]{20,})",
    "supabase-secret-key": r"(sb_secret_[\w-]{28,})",
    "stripe-webhook-secret": r"(whsec_[A-Za-z0-9+/]{32,}=*)",
    "notion-token": r"((?:ntn|secret)_[A-Za-z0-9]{43,})",
    "search-provider-key": r"(tvly-(?:[a-z]{3,4}-)?[A-Za-z0-9]{32,}|fc-[0-9a-f]{32}\b|jina_[\w-]{50,})",
    "elevenlabs-key": r"(sk_[0-9a-f]{48})(?:_|\b)",
    "telegram-bot-token": r"(?:bot)?(\d{6,16}:A[\w-]{33,})",
    "discord-bot-token": r"([MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,})",
    "discord-webhook": r"api/webhooks/\d{17,20}/([\w-]{60,})",
    "slack-token": r"(xox[abeprs]-\d[A-Za-z0-9-]{30,})",
    "slack-webhook": r"hooks\.slack\.com/services/(T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]{20,})",
    "feishu-webhook": r"open-apis/bot/v2/hook/([0-9a-f-]{36})",
    "matrix-token": r"(syt_[A-Za-z0-9]+_[A-Za-z0-9]{20}_[A-Za-z0-9]{6})",
    "jwt": r"(eyJ[\w-]{14,}\.eyJ[\w-]{14,}\.[\w-]{20,})",
    "meta-access-token": r"(EAA[A-Za-z0-9]{120,})",
}
_TOKEN_RULES = list(_TOKENS)
_ANY_TOKEN = "(?:^|[^A-Za-z0-9])(?:" + "|".join(_TOKENS.values()) + ")"

_GAP = r"(?:[\s>\"',]|\\[nr])"
_ARMOUR = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"
_HEADERS = rf"(?:{_GAP}+(?:Proc-Type|DEK-Info|Version|Comment): [^\r\n\\]*)*"
_BASE64 = r"[A-Za-z0-9+/=]"
# A key that was pasted without its last line is taken only as far as its full lines go.
_ENDING = rf"(?:{_GAP}+{_BASE64}+){{0,2}}{_GAP}*-----END{_ARMOUR}"
_PRIVATE_KEY = rf"-----BEGIN{_ARMOUR}{_HEADERS}(?:{_GAP}*{_BASE64}{{40,}})+(?:{_ENDING})?"
_URL_PASSWORD = r"://[^\s:/@]*:([^\s/@\"'`]+)@[\w\[]"
_STAND_INS = re.compile(
    rb"(?i)(?:my|your|the)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token|(?:api[_-]?)?key|x-oauth-basic)"
)


def in_tokens(tokens: bytes) -> Iterator[Match]:
    for found in linear(_ANY_TOKEN).finditer(tokens):
        start, end = found.span(found.lastindex)
        rule = _TOKEN_RULES[found.lastindex - 1]
        value = tokens[start:end]
        # An id of sixteen capitals is too short to tell from a word.
        if looks_random(value) or (rule == "aws-access-key-id" and not is_placeholder(value)):
            yield Match(start, end, rule, True, FORMAT)


def private_keys(text: bytes) -> Iterator[Match]:
    if b"PRIVATE KEY" in text:
        for found in linear(_PRIVATE_KEY).finditer(text):
            if len(set(found.group().split(b"-----")[2])) > 20:
                yield Match(found.start(), found.end(), "private-key", True, FORMAT)


def url_passwords(text: bytes) -> Iterator[Match]:
    for found in linear(_URL_PASSWORD).finditer(text):
        value = found.group(1)
        if not is_placeholder(value) and not _STAND_INS.fullmatch(value):
            yield Match(found.start(1), found.end(1), "url-password", len(value) >= 12 and looks_random(value), FORMAT)
