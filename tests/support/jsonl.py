import json

from retentiond.openclaw.sample import opened


def to_jsonl_era(sample, agent="main"):
    """Turns an agent's store into what 2026.7 writes. Returns the path of `sessions.json`."""
    with opened(sample.database(agent)) as database:
        entries = {
            key: json.loads(text) for key, text in database.execute("SELECT session_key, entry_json FROM session_nodes")
        }
        for table in ("session_nodes", "session_windows", "session_transcript_archives"):
            database.execute(f"DROP TABLE {table}")
    for entry in entries.values():
        entry["sessionFile"] = f"/another/home/{entry['sessionId']}.jsonl"
        (sample.sessions_dir(agent) / f"{entry['sessionId']}.jsonl").write_text("{}\n")
    store = sample.sessions_dir(agent) / "sessions.json"
    store.write_text(json.dumps(entries))
    return store
