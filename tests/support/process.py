"""The real daemon, as a process of its own."""

import json
import subprocess
import sys
import threading
import time

PROGRAM = (sys.executable, "-m", "retentiond")


def wait_for(condition, what="the condition", seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def matching(events, event, **fields):
    return [
        one for one in events if one["event"] == event and all(one.get(key) == value for key, value in fields.items())
    ]


class Daemon:
    def __init__(self, config, *arguments, program=PROGRAM, **options):
        argv = [*program, "run", "--config", str(config), *arguments]
        self.process = subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, **options)
        self.log, self.stray = [], []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.wait()

    def events(self, event, **fields):
        return matching(self.log, event, **fields)

    def expect(self, event, count=1, seconds=30, **fields):
        """Waits for the `count`th such event."""
        try:
            wait_for(lambda: len(self.events(event, **fields)) >= count or not self._reader.is_alive(), seconds=seconds)
            return self.events(event, **fields)[count - 1]
        except (AssertionError, IndexError):
            raise AssertionError(f"no {event} {fields} in {self.log[-20:]} {self.stray}") from None

    def stop(self):
        self.process.terminate()
        return self.wait()

    def wait(self, seconds=60):
        code = self.process.wait(seconds)
        self._reader.join()
        return code

    def _read(self):
        with self.process.stderr as lines:
            for line in lines:
                try:
                    self.log.append(json.loads(line))
                except ValueError:
                    self.stray.append(line)
