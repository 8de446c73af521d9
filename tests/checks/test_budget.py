from retentiond.checks import BootstrapLimits, check_budget
from tests.checks.support import document, policy

LIMITS = BootstrapLimits(20_000, 60_000, 4_000)


def findings(files, limits=LIMITS, **settings):
    documents = [document(text, name, "bootstrap") for name, text in files.items()]
    return check_budget(documents, limits, policy(budget=settings), "/ws")


def named(*arguments, **settings):
    return [(finding.item.removeprefix("/ws/"), finding.rule) for finding in findings(*arguments, **settings)]


def test_size_is_counted_in_utf16_units_without_trailing_space():
    assert named({"MEMORY.md": "字" * 16_999 + "\n" * 9000}) == []
    assert named({"MEMORY.md": "😀" * 10_000}) == [("MEMORY.md", "file-near")]
    assert named({"MEMORY.md": "😀" * 10_000 + "a"}) == [("MEMORY.md", "file-over")]
    assert named({"MEMORY.md": "a" * 30_000}, action="off") == []


def test_the_cut_lines_are_named():
    (finding,) = findings({"MEMORY.md": ("a" * 99 + "\n") * 300})
    assert finding.line == 150 and "lines 150 to 251 are cut" in finding.reason


def test_the_last_file_in_load_order_pays_for_the_total():
    files = dict.fromkeys(["MEMORY.md", "IDENTITY.md", "SOUL.md", "AGENTS.md"], "a" * 16_000)
    assert named(files) == [("MEMORY.md", "file-squeezed"), ("/ws", "total-over")]


def test_each_release_has_its_own_files_and_limits():
    files = {"TOOLS.md": "a" * 30_000, "USER.md": "a" * 5000, "users/u1/USER.md": "a" * 5000}
    assert named(files) == [("USER.md", "file-over"), ("users/u1/USER.md", "file-over")]
    assert "none of it is loaded" in findings(files)[1].reason
    assert named(files, BootstrapLimits(20_000, 60_000, None)) == [("TOOLS.md", "file-over")]
