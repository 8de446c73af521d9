"""The long form of every trial, with its figures. Further arguments go to pytest."""

import os
import sys

import pytest

from tests.promises.scale import LONG_FORM


class Figures:
    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section("figures")
        for report in terminalreporter.getreports("passed"):
            if figures := ", ".join(f"{name}: {value:,}" for name, value in report.user_properties):
                terminalreporter.line(f"{report.head_line} ({report.duration:.0f} s)\n    {figures}")


os.environ[LONG_FORM] = "1"
sys.exit(pytest.main(["-q", os.path.dirname(__file__), *sys.argv[1:]], plugins=[Figures()]))
