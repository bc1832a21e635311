"""The releases of Triton that the tests run on."""

import re

TESTED = ("3.6", "3.7", "3.8", "3.9")


def is_tested(version: str) -> bool:
    """A release candidate or a vendor's build is not, whatever its number."""
    release = re.fullmatch(r"(\d+\.\d+)\.\d+", version)
    return release is not None and release[1] in TESTED


def require(user: str, version: str) -> None:
    """Raises `ImportError` if `version` is older than all of them."""
    if not is_at_least(version, TESTED[0]):
        raise ImportError(
            f"{user} needs Triton {TESTED[0]} or later, and this is {version}; "
            "upgrade torch to 2.10 or later, which brings it"
        )


def is_at_least(version: str, release: str) -> bool:
    return _numbers(version) >= _numbers(release)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:2]]
