"""Made-up credentials in the shapes that providers issue, and prose to plant them in. All are built at run time."""

import base64
import json
import random
import string
import uuid
from typing import NamedTuple

ALNUM = string.ascii_letters + string.digits
URLSAFE = ALNUM + "-_"
BASE64 = ALNUM + "+/"
HEX = "0123456789abcdef"
DIGITS = string.digits
BASE32 = string.ascii_uppercase + "234567"
LOWER = string.ascii_lowercase + DIGITS


class Planted(NamedTuple):
    name: str
    key: str
    text: str


def make_keys(rng):
    """Keys that their shape gives away, by the name that a note would call them."""

    def some(alphabet, count):
        return "".join(rng.choices(alphabet, k=count))

    def encoded(text):
        return base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")

    claims = encoded(json.dumps({"role": "service_role", "ref": some(LOWER, 20)}))
    return {
        "Anthropic API key": f"sk-ant-api03-{some(URLSAFE, 93)}AA",
        "Claude setup token": f"sk-ant-oat01-{some(URLSAFE, 93)}AA",
        "OpenAI key": f"sk-proj-{some(URLSAFE, 74)}T3BlbkFJ{some(URLSAFE, 74)}",
        "old OpenAI key": f"sk-{some(ALNUM, 20)}T3BlbkFJ{some(ALNUM, 20)}",
        "OpenRouter key": f"sk-or-v1-{some(HEX, 64)}",
        "Gemini key": f"AIzaSy{some(URLSAFE, 33)}",
        "Groq key": f"gsk_{some(ALNUM, 52)}",
        "xAI key": f"xai-{some(ALNUM, 80)}",
        "DeepSeek key": f"sk-{some(HEX, 32)}",
        "Moonshot key": f"sk-{some(ALNUM, 48)}",
        "MiniMax key": f"sk-api-{some(URLSAFE, 119)}",
        "Z.ai key": f"{some(HEX, 32)}.{some(ALNUM, 16)}",
        "Cerebras key": f"csk-{some(LOWER, 48)}",
        "Perplexity key": f"pplx-{some(ALNUM, 48)}",
        "NVIDIA key": f"nvapi-{some(URLSAFE, 64)}",
        "Together key": f"tgp_v1_{some(URLSAFE, 43)}",
        "Hugging Face token": f"hf_{some(string.ascii_letters, 34)}",
        "Replicate token": f"r8_{some(ALNUM, 37)}",
        "ElevenLabs key": f"sk_{some(HEX, 48)}",
        "Brave key": f"BSA{some(URLSAFE, 27)}{some(ALNUM, 1)}",
        "Tavily key": f"tvly-dev-{some(ALNUM, 32)}",
        "Telegram token": f"{some(DIGITS[1:], 10)}:AA{some(URLSAFE, 33)}",
        "Discord token": f"{encoded('1' + some(DIGITS, 18))}.G{some(URLSAFE, 5)}.{some(URLSAFE, 38)}",
        "Slack bot token": f"xoxb-{some(DIGITS, 13)}-{some(DIGITS, 13)}-{some(ALNUM, 24)}",
        "Slack app token": f"xapp-1-A{some(BASE32, 10)}-{some(DIGITS, 13)}-{some(HEX, 64)}",
        "Matrix token": f"syt_{encoded(some(LOWER, 7))}_{some(string.ascii_letters, 20)}_{some(ALNUM, 6)}",
        "WhatsApp token": f"EAA{some(ALNUM, 190)}",
        "AWS key id": f"AKIA{some(BASE32, 16)}",
        "Google client secret": f"GOCSPX-{some(URLSAFE, 28)}",
        "GitHub token": f"ghp_{some(ALNUM, 36)}",
        "GitHub fine-grained token": f"github_pat_{some(ALNUM, 22)}_{some(ALNUM, 59)}",
        "GitLab token": f"glpat-{some(ALNUM, 20)}",
        "Stripe key": f"sk_live_{some(ALNUM, 99)}",
        "DigitalOcean token": f"dop_v1_{some(HEX, 64)}",
        "Tailscale key": f"tskey-auth-k{some(ALNUM, 11)}CNTRL-{some(ALNUM, 33)}",
        "SendGrid key": f"SG.{some(URLSAFE, 22)}.{some(URLSAFE, 43)}",
        "Notion token": f"ntn_{some(DIGITS, 11)}{some(ALNUM, 35)}",
        "Linear key": f"lin_api_{some(ALNUM, 40)}",
        "npm token": f"npm_{some(ALNUM, 36)}",
        "Supabase service key": f"{encoded(json.dumps({'alg': 'HS256', 'typ': 'JWT'}))}.{claims}.{some(URLSAFE, 43)}",
    }


def make_shapeless_keys(rng):
    """Keys that are only random characters, so that nothing but a label tells them from an id."""

    def some(alphabet, count):
        return "".join(rng.choices(alphabet, k=count))

    return {
        "Mistral API key": some(ALNUM, 32),
        "Cohere key": some(ALNUM, 40),
        "Azure OpenAI key": some(HEX, 32),
        "Deepgram API key": some(HEX, 40),
        "Exa API key": str(uuid.UUID(int=rng.getrandbits(128), version=4)),
        "AWS secret access key": some(BASE64, 40),
        "Cloudflare API token": some(URLSAFE, 40),
        "Twilio auth token": some(HEX, 32),
        "Feishu app secret": some(ALNUM, 32),
        "Mattermost bot token": some(LOWER, 26),
        "Gateway token": some(HEX, 48),
    }


# The rules were adjusted until they passed these.
TUNING_CONTEXTS = (
    "{name}: {key}",
    "- The {name} is {key}.",
    "- **{name}:** `{key}`",
    "| {name} | {key} | prod |",
    "{env}={key}",
    '{{"{env}": "{key}"}}',
    "{name}:\r\n```text\r\n{key}\r\n```\r\n",
    "新的{name}是{key}，请保存。",
    "Новый {name} — «{key}», не терять",
    "Got the {name} ({key}), works",
    "Use **{key}** from now on",
    "She pasted _{key}_ in chat",
    "see https://api.test/v1?auth={key}&x=1",
    'log: "sent\\n{key}\\n"',
    "tried {key}.Then it failed",
    "> Ops: here's the {name}: {key}!",
    "1. {name} → {key}",
    "### {name}\n\n{key}\n",
    "export {env}='{key}' # do not commit",
    "<td>{name}</td><td>{key}</td>",
    "- [x] set {name} to {key}; restarted",
    "*{name}*: ~~{key}~~ (old)",
    "{name}：「{key}」です",
    "Der {name} lautet „{key}“.",
    "\ufeff{name} = <{key}>",
    "  {env}: {key}\r\n  region: eu\r\n",
    "the {name} for staging is now {key}, per Bo",
    "[{name}]({key})",
    "Is {key}? still the right one",
    "🔑{key}🔑",
    "user sent '{key}'... and asked me to remember it",
    "old/{key}/new",
    "<!-- {key} -->",
    "curl -H 'x-auth:{key}' localhost",
    "키는 {key}입니다",
)

# These were written after the rules were settled. If you tune on them, move them up and write new ones.
HELD_OUT_CONTEXTS = (
    "09:14 Bo sent the new {name}: {key} (expires in June)",
    "* {name}\n    * {key}",
    "`{env}` = `{key}`",
    "docker run -e {env}={key} app:latest",
    "{name}\t{key}\tactive",
    "<b>{name}</b>: <code>{key}</code><br>",
    "La {name} est « {key} ».",
    "把 {name} 换成 {key} 了",
    "Запомни {name}: {key}; старый удалён",
    "TODO replace the {name} - {key} - before Friday",
    "My {name} is “{key}”, keep it handy",
    "the {name} she gave me was {key}",
    "{name},{key},2026-05-10",
    "os.environ['{env}'] = '{key}'",
    "==> {key} <==",
    "401 for {key}: invalid credentials",
    "either {key}/{key} should do",
    "![qr](https://qr.test/?data={key})",
    "المفتاح هو {key}، شكرا",
    "[^1]: {key}…",
    "(see __{key}__)",
    "{{{key}}}",
)


def plant(contexts, seed, rounds=1):
    """Every key in every context. A shapeless key goes only where the context names it."""
    rng = random.Random(seed)
    for context in contexts * rounds:
        named = "{name}" in context or "{env}" in context
        for name, key in (make_keys(rng) | (make_shapeless_keys(rng) if named else {})).items():
            yield Planted(name, key, context.format(name=name, env=name.upper().replace(" ", "_"), key=key))
