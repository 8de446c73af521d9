import random
import string


def made_up_key(rng=random):
    """Shaped like an Anthropic API key."""
    return "-".join(("sk", "ant", "api03", "".join(rng.choices(string.ascii_letters + string.digits, k=93)) + "AA"))
