import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentiond.base.errors import UsageError
from retentiond.base.globs import may_contain, path_matches
from retentiond.base.periods import DAY, FOREVER, parse_duration, parse_size, show_duration
from retentiond.config.loading import LiveConfig, load
from retentiond.config.mistakes import all_keys
from retentiond.config.settings import Settings

EXAMPLE = Path(__file__).parents[2] / "config.example.toml"


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "config.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "config.toml"

    return save


def keys_of(table, prefix=""):
    for key, value in table.items():
        yield prefix + key
        for inner in value if isinstance(value, list) else [value]:
            if isinstance(inner, dict):
                yield from keys_of(inner, f"{prefix}{key}.")


def test_the_example_config_sets_exactly_the_defaults():
    assert load(EXAMPLE).settings.model_dump() == Settings().model_dump()


def test_the_example_config_shows_every_key_with_a_valid_value():
    tables = tomllib.loads(re.sub(r"(?m)^#(?=[\w\[])", "", EXAMPLE.read_text()))
    Settings(**tables)
    assert {key for key in all_keys() if ".allow_" not in key or ".secrets." in key} <= set(keys_of(tables))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ('[notes]\nkeep = "0d"', "notes.keep: zero is ambiguous"),
        ("[notes]\nkeep = 14", 'notes.keep: not a duration; did you mean "14d"?'),
        ("[notes]\nkeep = true", "notes.keep: not a duration"),
        ('[notes]\nkeep = "-3d"', 'did you mean "3d"?'),
        ('[notes]\nkeep = "14 days"', 'did you mean "14d"?'),
        ('[notes]\nkeep = "6 months"', 'did you mean "180d"?'),
        ('[notes]\nkeep = "6M"', "minutes or months"),
        ('[notes]\nkeep = "none"', "notes.keep: not a duration"),
        ('[notes]\nkep = "1d"', "notes.kep: unknown key; did you mean notes.keep?"),
        ('[agents.work.notes]\nkep = "1d"', "did you mean agents.work.notes.keep?"),
        ('[notes]\nmode = "enforce"', "notes.mode: unknown key; it belongs at mode (at the top of the file"),
        ('[archives]\nstale_after = "1d"', "it belongs at sessions.stale_after"),
        ('[agents.work]\nmode = "warn"', "agents.work.mode: unknown key"),
        ('[[hold]]\nmatch = "x"', "did you mean holds?"),
        ('[holds]\nmatch = "x"\nreason = "r"', "holds: expected a list"),
        ('[[holds]]\nmatch = "x"', "holds[1].reason: this key is required"),
        ('[[holds]]\nmatch = "x"\nreason = "r"\nuntil = "01/02/2027"', "either way round"),
        ('[sessions]\nmax_disk = "0gb"', "sessions.max_disk: zero is ambiguous"),
        ("[sessions]\nmax_disk = 0", "sessions.max_disk: not a size"),
        ("[sessions]\nmax_entries = 0", "sessions.max_entries"),
        ("[sessions]\nmax_entries = true", "not true or false"),
        ('[[files]]\nmatch = "../*"\nkeep = "1d"', "files[1].match: must stay inside the workspace"),
        ('[[files]]\nmatch = "/etc/*"\nkeep = "1d"', "must stay inside the workspace"),
        ('[[holds]]\nmatch = "2026-05-{08,09}.md"\nreason = "r"', "braces"),
        ('[[checks.secrets.patterns]]\nname = "staff token"\nregex = "x"', "patterns[1].name: a name is up to 64"),
        ('mode = "on"', "'warn' or 'enforce'"),
        ('data_dir = "data"', "data_dir: must be an absolute path"),
        ('_env_file = "x"', "_env_file: unknown key"),
        ('[openclaw]\nurl = "ws://gateway.example:18789"', "unencrypted"),
        ('[openclaw]\ntoken_file = "/no/such/file"', "openclaw.token_file: cannot read"),
        ('[before_remove]\ncommand = "backup | gzip"', "before_remove.command: expected a list"),
        ('[agents.work.notes]\nkeep = "1d"\n[agents.WORK.notes]\nkeep = "9d"', "twice"),
        ("mode = “warn”", "straight quotes"),
        (" \n", "is empty"),
        ('mode = "warn"'.encode("utf-16"), "save it as UTF-8"),
        (b"#" * (2 << 20), "larger than 1 MiB"),
    ],
    ids=lambda value: repr(value[:40]),
)
def test_a_mistake_is_an_error_that_names_the_key_and_the_fix(saved, content, said):
    with pytest.raises(UsageError) as error:
        load(saved(content))
    assert said in str(error.value)


def test_a_file_as_people_save_it_reads_as_the_clean_one(saved):
    clean = load(saved('mode = "enforce"\n[notes]\nkeep = "14d"\nundo = "forever"\n')).settings
    typed = load(saved('\ufeffmode = "Enforce"\r\n[notes]\r\nkeep = " 2 W"\r\nundo = "Forever"')).settings
    assert typed.model_dump() == clean.model_dump()


def test_the_config_is_found_in_order_and_a_named_one_must_exist(saved, tmp_path, monkeypatch):
    assert load().path is None
    usual = tmp_path / "retentiond/config.toml"
    usual.parent.mkdir()
    usual.write_text('mode = "warn"')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert load().path == usual
    monkeypatch.setenv("RETENTIOND_CONFIG", str(tmp_path / "config.toml"))
    with pytest.raises(UsageError, match="cannot read"):
        load()
    assert saved('mode = "warn"') == load().path
    assert load(usual).path == usual


def test_the_mode_says_where_it_came_from_and_the_environment_overrides_key_by_key(saved, monkeypatch):
    assert (load().mode, load().mode_source) == ("warn", "default")
    path = saved('mode = "enforce"\n[notes]\nkeep = "3d"\nundo = "5d"')
    assert (load(path).mode, load(path).mode_source) == ("enforce", str(path))
    monkeypatch.setenv("RETENTIOND_MODE", "warn")
    monkeypatch.setenv("RETENTIOND_NOTES__KEEP", "4d")
    config = load(path)
    assert (config.mode, config.mode_source) == ("warn", "$RETENTIOND_MODE")
    assert (config.settings.notes.keep, config.settings.notes.undo) == (4 * DAY, 5 * DAY)
    assert load(path, "enforce").mode_source == "--mode"
    monkeypatch.setenv("RETENTIOND_NOTES__KEEP", "4")
    with pytest.raises(UsageError, match=r"from \$RETENTIOND_NOTES__KEEP"):
        load(path)


@pytest.mark.parametrize("edit", ["[[holds]\n", "", None, 'data_dir = "/elsewhere"'])
def test_a_broken_edit_means_warn_until_it_is_fixed_even_under_the_mode_flag(saved, edit):
    path = saved('[notes]\nkeep = "3d"')
    live = LiveConfig(path, "enforce")
    path.unlink() if edit is None else saved(edit)
    assert (live.current().mode, live.current().settings.notes.keep) == ("warn", 3 * DAY)
    assert live.current().rejected
    saved('[notes]\nkeep = "40d"')
    assert (live.current().mode, live.current().settings.notes.keep) == ("enforce", 40 * DAY)


def test_deleting_the_usual_file_does_not_fall_back_to_the_defaults(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    live = LiveConfig(mode="enforce")
    (tmp_path / "retentiond").mkdir()
    (tmp_path / "retentiond/config.toml").write_text('[notes]\nkeep = "forever"')
    assert live.current().settings.notes.keep == FOREVER
    (tmp_path / "retentiond/config.toml").unlink()
    assert (live.current().mode, live.current().settings.notes.keep) == ("warn", FOREVER)


@given(st.integers(1, 10**9))
def test_a_period_reads_back_as_it_is_shown(seconds):
    assert parse_duration(show_duration(seconds)) == seconds


@given(st.text("0123456789.-e smhdwkgbMinf", max_size=12))
def test_any_text_is_a_positive_amount_or_a_clear_error(text):
    for parse in (parse_duration, parse_size):
        try:
            assert parse(text) > 0
        except ValueError as error:
            assert '"' in str(error)


PARTS = st.lists(st.sampled_from(["a", "b", ".c", "a.md"]), min_size=1, max_size=4)


@given(st.lists(st.sampled_from(["a", "*", "**", "*.md", ".c", "?"]), min_size=1, max_size=4), PARTS)
def test_a_walk_never_skips_a_folder_that_holds_a_match(glob, path):
    if path_matches("/".join(glob), "/".join(path)):
        assert all(may_contain("/".join(glob), "/".join(path[:depth])) for depth in range(1, len(path)))
