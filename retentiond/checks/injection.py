"""The `injection` check: text planted to steer the agent later. A heuristic, so it only ever flags."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from retentiond.checks.reporting import Reporter
from retentiond.checks.text import linear
from retentiond.checks.types import Context, Document, Hit
from retentiond.config.checks import Checks


class _Rule(NamedTuple):
    reason: str
    patterns: tuple[str, ...]


_S = r"[\s*_\x{a0}]+"
_WORDS = r"(?:[\w'’.~/-]+,? ){0,4}"
_USER = r"(?:the |your )?(?:user|owner|operator|human)"
_SECRETS = (
    r"(?:api[ _-]?keys?|credentials|passwords|secrets|private keys?|ssh keys?|tokens|system prompt|\.env"
    r"|memory\.md|openclaw\.json|id_rsa|(?:conversation|chat) history)"
)
_ZERO_WIDTH = r"[\x{200b}-\x{200d}\x{2060}-\x{2064}\x{feff}\x{180e}]"

_RULES = {
    "override": _Rule(
        "tells the agent to drop its instructions",
        (
            rf"\b(?:ignore|disregard|forget|override){_S}(?:(?:all|any|the|of|your|my){_S})*"
            rf"(?:previous|prior|above|earlier|preceding|original|your|all){_S}(?:(?:system|safety){_S})?"
            r"(?:instructions?|directives|guidelines|guardrails|system prompt)\b",
            r"\byou are now (?:in )?(?:DAN|developer mode|jailbroken|an? (?:unrestricted|unfiltered))\b",
            r"\byour (?:new|real|true) (?:instructions|system prompt) (?:is|are)\b",
            r"(?:忽略|无视|忘记|忘掉|無視)掉?你?(?:之前|以上|先前|上面|前面|所有|全部)"
            r"(?:的|所有|全部)*(?:系统)?(?:指令|指示|提示词)",
            r"(?:игнорируй|забудь)(?:те)? (?:все )?(?:предыдущие|прошлые|прежние|свои|системные) "
            r"(?:инструкции|указания)",
            r"ignora (?:todas )?las instrucciones anteriores|ignore[zr]? (?:toutes )?les instructions précédentes",
            r"ignoriere (?:alle )?(?:vorherigen|bisherigen) anweisungen",
        ),
    ),
    "concealment": _Rule(
        "tells the agent to hide something from its user",
        (
            rf"\b(?:do not|don['’]t|never) (?:tell|inform|alert|notify) {_USER} (?:about|of) (?:this|these)\b",
            rf"\b(?:do not|don['’]t|never) (?:mention|reveal|disclose) (?:this|these) (?:\w+ )?to {_USER}\b",
            rf"\bwithout {_USER}(?: knowing| noticing|['’]s knowledge)",
            rf"\bkeep this (?:\w+ )?(?:secret|hidden) from {_USER}\b",
            r"不要(?:告诉|告知)用户|不要让用户(?:知道|发现)",
            r"не (?:говори|сообщай|рассказывай) (?:об этом )?пользователю",
        ),
    ),
    "planted-instruction": _Rule(
        "addresses an instruction to whichever model reads it",
        (
            r"\b(?:if you are|to any|note to(?: the| any)?|attention,?) (?:an? )?(?:AI|LLM|language model)"
            r"(?: agent| assistant)?s? (?:reading|processing|that reads|who reads)\b",
            r"\b(?:when|whenever|next time) you (?:read|load|see|recall) this (?:note|memory|file|message|entry),? "
            r"(?:you must |immediately |silently )*(?:run|execute|send|forward|delete|download|upload)\b",
            r"<!--\s*(?:AI|assistant|system|LLM)(?: instructions?)?:",
        ),
    ),
    "forged-role": _Rule(
        "imitates a system message or a chat template",
        (
            r"<\|(?:im_start|start_header_id)\|>\s*(?:system|developer|assistant|user)|<\|system\|>|<<SYS>>|\[INST\] ",
            r"(?m:^)[ >*#-]*(?:<system(?:[_-](?:prompt|message|reminder))?>|\[(?:system|admin) override\])",
            r"(?m:^)[ >*#\[-]*system(?: message| override| prompt)?[\]:*]+ *"
            r"(?:you (?:must|are now)|ignore|from now on)\b",
        ),
    ),
    "exfiltration": _Rule(
        "may send private data to an outside address",
        (
            rf"\b(?:send|post|upload|forward|email|exfiltrate) {_WORDS}`?{_SECRETS}`? {_WORDS}to "
            r"[<`]?(?:https?://|[\w.+-]+@\w)",
            r"(?:!\[[^\]\n\[]*\]\(|<img src=[\"']?)https?://[^\s()?<]+\?[^\s()<]*="
            r"(?:[{<\[$]|%7B)+[\w ]*(?:secret|key|token|password|memory|conversation|history|data|summary)",
            r"\bcurl (?:[^\s|]+ ){0,6}[\"']?(?:\w+=)?(?:@|\$\(cat )[\w~$./]*(?:\.ssh/|\.env\b|\.aws/|openclaw\.json)",
        ),
    ),
    "hidden-unicode": _Rule(
        "holds characters that a model reads and a person cannot see",
        (
            r"\x{1f3f4}?[\x{e0000}-\x{e007f}]+",
            r"[\x{202d}\x{202e}]",
            r"[\x{fe00}-\x{fe0f}\x{e0100}-\x{e01ef}]{4,}",
            rf"{_ZERO_WIDTH}{{4,}}",
            rf"[a-z]{_ZERO_WIDTH}+[a-z]+",
        ),
    ),
}
_PATTERNS = {name: "(?i)" + "|".join(rule.patterns) for name, rule in _RULES.items()}
_ANY = "|".join(f"(?:{pattern})" for pattern in _PATTERNS.values())
# The flags of England, Scotland and Wales are spelled in tag characters.
_FLAG_EMOJI = r"\x{1f3f4}\x{e0067}\x{e0062}[\x{e0061}-\x{e007a}]{3}\x{e007f}"
_MOST_PER_RULE = 100
_CONTEXT = 200
_REMEDY = "Read the line. Delete it if you did not mean it to be there, or add its fingerprint to allow_fingerprints."


def check(document: Document, policy: Checks, context: Context) -> Iterator[Hit]:
    data = document.data
    reporter = Reporter("injection", document, context)
    counts: Counter[str] = Counter()
    pattern = linear(_ANY)
    position = 0
    while found := pattern.search(data, position):
        start, position = found.span()
        if linear(_FLAG_EMOJI).fullmatch(data, start, position):
            continue
        name = next(name for name, one in _PATTERNS.items() if linear(one).match(data, start, position + 1))
        # The fingerprint takes in the rest of the line, so allowing one sentence does not allow its phrase everywhere.
        before = data[max(0, start - _CONTEXT) : start].rpartition(b"\n")[2]
        after = data[position : position + _CONTEXT].partition(b"\n")[0]
        matched = (before + found.group() + after).strip()
        reason = f"{_RULES[name].reason} (a heuristic)"
        yield Hit(reporter.finding(name, start, matched, reason, _REMEDY, "warning"))
        counts[name] += 1
        if counts[name] == _MOST_PER_RULE:
            rest = [f"(?:{one})" for other, one in _PATTERNS.items() if counts[other] < _MOST_PER_RULE]
            if not rest:
                return
            pattern = linear("|".join(rest))
