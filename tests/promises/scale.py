import os

LONG_FORM = "PROMISES_LONG_FORM"


def scaled(quick, long):
    return long if os.environ.get(LONG_FORM) else quick
