"""The rule that most layers share: an item stays for a period, and then goes."""

from retentiond.base.periods import FOREVER, MINUTE, show_duration
from retentiond.config.values import NO_UNDO
from retentiond.layers.verdict import FUTURE, Action, Verdict

# The file clock and ours can differ by a little, as can a server's.
_SKEW = MINUTE


class Period:
    """One `keep` setting, with its reasons spelled once for however many items it decides."""

    def __init__(self, setting: str, keep: float, undo: float = NO_UNDO, action: Action | None = None) -> None:
        self.keep, self.undo = keep, undo
        self.action: Action = action or ("remove" if undo == NO_UNDO else "vault")
        self._within = f"within {setting} ({show_duration(keep)})"
        self._past = f"past {setting} ({show_duration(keep)})"

    def judge(self, verdict: Verdict, since: float, now: float, due: float | None = None) -> Verdict:
        verdict.since, verdict.undo = since, self.undo
        verdict.due = since + self.keep if due is None else due
        if now >= verdict.due:
            verdict.action, verdict.reason = self.action, self._past
        else:
            verdict.action, verdict.reason = "keep", FUTURE if since > now + _SKEW else self._within
            verdict.then = "keep" if verdict.due == FOREVER else self.action
        return verdict
