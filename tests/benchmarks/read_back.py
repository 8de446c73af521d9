"""The agent writes keys to notes as fast as it can. Its tool must never see our redaction as a failed write."""

import time

from tests.benchmarks.measuring import Row
from tests.real.beside import rig_beside
from tests.real.gateway import Gateway, GatewayError
from tests.support.keys import made_up_key


def agent_writes(folder, count=500):
    search = {"sources": ["memory"], "experimental": {"sessionMemory": False}}
    with Gateway(config={"memory": {"search": search}}) as gateway, rig_beside(gateway, folder) as rig:
        gateway.start_memory_watcher()
        rig.spawn().expect("daemon.ready")
        keys, failures = [made_up_key() for _ in range(count)], []
        for number, key in enumerate(keys):
            try:
                gateway.agent_writes(
                    f"agent:main:talk-{number // 5}", f"memory/topic{number}.md", f"- Key {number}: {key}\n"
                )
            except GatewayError as error:
                failures.append(str(error))
            gateway.model.chat_requests.clear()
        time.sleep(6)
        leaked = sum(gateway.model.embedded(key[20:60]) for key in keys)
        indexed = sum(gateway.model.embedded(f"Key {number}:") for number in range(count))
        unverified = sum("verification failed" in failure for failure in failures)
        ours = (
            f"{len(failures)} failed writes ({unverified} at the read-back); {indexed} notes and {leaked} keys embedded"
        )
        yield Row(f"The agent writes {count} keys to notes, back to back", ours, met=not failures and not leaked)
