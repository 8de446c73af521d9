import pytest

from retentiond.base.periods import DAY, HOUR, MINUTE


def in_vault(rig):
    return len(rig.vaulted())


def test_a_copy_stays_for_its_undo_period_and_then_its_file_is_gone(rig):
    rig.archive(20)
    rig.run()
    rig.pass_days(6)
    rig.clock.advance(DAY - 1)
    rig.run()
    assert in_vault(rig) == 1
    rig.clock.advance(1)
    rig.run()
    assert [path.name for path in (rig.data_dir / "vault").iterdir()] == ["retentiond-vault"]
    assert [entry.action for entry in rig.ledger()] == ["vault", "purge"]


def test_the_vaults_clock_stands_still_in_warn(rig):
    rig.archive(20)
    rig.run()
    rig.configure(mode="warn")
    rig.pass_days(10)
    rig.configure()
    rig.pass_days(6)
    assert in_vault(rig) == 1
    rig.pass_days(2)
    assert in_vault(rig) == 0


@pytest.mark.parametrize("restart", [False, True])
def test_a_long_gap_counts_for_one_day(rig, restart):
    rig.archive(20)
    rig.run()
    if restart:
        rig.stop()
    rig.clock.advance(3650 * DAY)
    rig.run()
    rig.pass_days(5)
    assert in_vault(rig) == 1
    rig.pass_days(1)
    assert in_vault(rig) == 0


@pytest.mark.parametrize(
    ("periods", "days"), [(["1d"], 7), (["none"], 7), (["10d"], 10), (["10d", "2d"], 10), (["forever", "1d"], 7)]
)
def test_an_undo_period_can_only_grow(rig, periods, days):
    rig.archive(20)
    rig.run()
    for period in periods:
        rig.configure(f'[archives]\nundo = "{period}"')
        rig.run()
    rig.pass_days(days - 1)
    assert in_vault(rig) == 1
    rig.pass_days(1)
    assert in_vault(rig) == 0


def test_forever_follows_the_policy_once_a_period_is_named_and_none_is_no_period(rig):
    rig.note(20)
    rig.run()
    rig.configure('[notes]\nundo = "none"')
    rig.pass_days(5)
    assert in_vault(rig) == 1
    rig.configure('[notes]\nundo = "3d"')
    rig.run()
    assert in_vault(rig) == 1
    rig.clock.advance(HOUR)
    rig.run()
    assert in_vault(rig) == 0


HOLD = '[[holds]]\nmatch = "memory/1999-*"\nreason = "r"'


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(
    "upset", ["step forward", "step back", "gap", "hold dropped", "period shortened", "rule added"]
)
def test_what_cannot_be_undone_waits_an_hour_after_an_upset(rig, upset, restart):
    gateway = rig.fake_gateway()
    rig.configure(HOLD)
    rig.run()
    if restart:
        rig.stop()
    {
        "step forward": lambda: rig.clock.step((8 if restart else 0.1) * DAY),
        "step back": lambda: rig.clock.step(-HOUR),
        "gap": lambda: rig.clock.advance(8 * DAY),
        "hold dropped": lambda: rig.configure(),
        "period shortened": lambda: rig.configure(f'{HOLD}\n[agents.work.sessions]\nstale_after = "29d"'),
        "rule added": lambda: rig.configure(f'{HOLD}\n[[sessions.rules]]\nmatch = "*:direct:*"\naction = "delete"'),
    }[upset]()
    rig.session("agent:main:cron:x", 40)
    note = rig.note(20)
    rig.run()
    rig.stop()
    rig.clock.advance(59 * MINUTE)
    rig.run()
    assert gateway.entry("agent:main:cron:x") and not note.exists()
    assert "waits until" in rig.cli("plan").out
    rig.clock.advance(MINUTE)
    rig.run()
    assert gateway.entry("agent:main:cron:x") is None


def test_a_reload_that_only_keeps_more_causes_no_wait(rig):
    gateway = rig.fake_gateway()
    rig.run()
    rig.configure(f'{HOLD}\n[notes]\nkeep = "20d"')
    rig.session("agent:main:cron:x", 40)
    rig.run()
    assert gateway.entry("agent:main:cron:x") is None


def test_the_ledger_is_trimmed_by_its_own_period_and_still_verifies(rig):
    rig.configure('[ledger]\nkeep = "3d"')
    first = rig.note(20)
    rig.run()
    rig.pass_days(2)
    second = rig.note(30)
    rig.run()
    rig.pass_days(2)
    assert [(entry.action, entry.item) for entry in rig.ledger()] == [("vault", str(second)), ("trim", "")]
    rig.pass_days(8)
    assert {entry.action for entry in rig.ledger()} == {"trim"}
    assert rig.cli("ledger", "verify").code == 0
    assert rig.cli("restore", first).code == 0
