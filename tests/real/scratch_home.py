"""What goes into a scratch home: the config, in each release's spelling, and old sessions to import."""

import json
import os
import time
import uuid
from datetime import UTC, datetime

AGENTS = ("main", "work")


def is_jsonl_era(release):
    return tuple(map(int, release.split(".")[:2])) < (2026, 8)


def agent_of(key):
    return key.split(":")[1]


def merged(base, changes):
    result = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return result


def config_for(gateway):
    endpoint = {"baseUrl": gateway.model.url, "apiKey": "mock"}
    model = {"id": "mock-1", "name": "Mock", "contextWindow": 128000, "maxTokens": 4096}
    search = {
        "provider": "openai-compatible",
        "model": "mock-embed",
        "fallback": "none",
        "remote": endpoint,
        "sources": ["memory", "sessions"],
        "experimental": {"sessionMemory": True},
    }
    common = {
        "gateway": {
            "mode": "local",
            "bind": "loopback",
            "port": gateway.port,
            "auth": {"mode": "token", "token": gateway.token},
            "controlUi": {"enabled": False},
        },
        "update": {"checkOnStart": False},
        "discovery": {"mdns": {"mode": "off"}},
        "logging": {"file": str(gateway.home / "openclaw.log")},
        "models": {
            "mode": "replace",
            "providers": {"mock": {**endpoint, "api": "openai-completions", "models": [model]}},
        },
        "agents": {
            "defaults": {"model": {"primary": "mock/mock-1"}, "userTimezone": "UTC", "heartbeat": {"every": "0m"}}
        },
        "session": {"maintenance": {"mode": "warn"}},
        # Dreaming would rewrite memory files under a test that happens to run at 03:00.
        "plugins": {"allow": ["memory-core"], "entries": {"memory-core": {"config": {"dreaming": {"enabled": False}}}}},
        "hooks": {"internal": {"enabled": True, "entries": {"session-memory": {"enabled": True}}}},
    }
    agents = {agent: {"workspace": str(gateway.workspace(agent))} for agent in AGENTS}
    if is_jsonl_era(gateway.release):
        listed = [{"id": agent, "default": agent == "main", **entry} for agent, entry in agents.items()]
        own = {
            "models": {"pricing": {"enabled": False}},
            "agents": {"list": listed, "defaults": {"memorySearch": search}},
        }
    else:
        own = {
            "models": {"catalogRefresh": {"enabled": False}},
            "telemetry": {"enabled": False},
            "agents": {"ownership": "explicit", "entries": agents, "defaults": {"systemAgent": {"agentId": "main"}}},
            "memory": {"search": search},
        }
    return merged(common, own)


def write_jsonl_sessions(folder, workspace, ages, messages, fields):
    """Add sessions to a JSONL store, each last active `ages[key]` days ago. Returns their ids by key."""
    folder.mkdir(parents=True, exist_ok=True)
    store = folder / "sessions.json"
    entries = json.loads(store.read_text()) if store.exists() else {}
    for key, days in ages.items():
        session_id, then = str(uuid.uuid4()), time.time() - days * 86400
        transcript = folder / f"{session_id}.jsonl"
        events = _events(key, session_id, workspace, then, messages)
        transcript.write_text("".join(json.dumps(event) + "\n" for event in events))
        os.utime(transcript, (then, then))
        times = dict.fromkeys(("updatedAt", "sessionStartedAt", "lastInteractionAt"), int(then * 1000))
        entries[key] = {"sessionId": session_id, "sessionFile": str(transcript), **times, **fields.get(key, {})}
    store.write_text(json.dumps(entries))
    return {key: entries[key]["sessionId"] for key in ages}


def _events(key, session_id, workspace, then, messages):
    stamp = datetime.fromtimestamp(then, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    yield {"type": "session", "version": 3, "id": session_id, "timestamp": stamp, "cwd": str(workspace)}
    usage = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite", "totalTokens"), 0)
    reply = {"role": "assistant", "api": "openai-completions", "provider": "mock", "model": "mock-1"}
    reply |= {"stopReason": "stop", "usage": usage}
    parent = None
    for number in range(messages):
        message = {"content": [{"type": "text", "text": f"Message {number} of {key}."}], "timestamp": int(then * 1000)}
        message |= reply if number % 2 else {"role": "user"}
        yield {"type": "message", "id": f"{number:08x}", "parentId": parent, "timestamp": stamp, "message": message}
        parent = f"{number:08x}"
