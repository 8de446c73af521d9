"""retentiond set up beside a real Gateway."""

import json
import sqlite3
from contextlib import closing

from tests.support.rig import Rig


def rig_beside(gateway, folder):
    return Rig(folder, gateway.state_dir, openclaw=f"command = {json.dumps(list(map(str, gateway.command)))}")


def query(database, statement, *values):
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        return connection.execute(statement, values).fetchall()


def agent_database(gateway, agent="main"):
    return gateway.state_dir / f"agents/{agent}/agent/openclaw-agent.sqlite"
