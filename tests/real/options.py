"""Pytest plugin: the option that picks the OpenClaw release."""

from tests.real.provision import DEFAULT_RELEASE, RELEASES


def pytest_addoption(parser):
    parser.addoption(
        "--openclaw",
        metavar="RELEASE",
        default=DEFAULT_RELEASE,
        help=f"OpenClaw release for the real-Gateway tests, such as {', '.join(RELEASES)} (default: %(default)s)",
    )
