"""Whether the installed onnxruntime is older than the one that tfconv writes models for."""

from tfconv.target.kernels import probed_release

UPGRADE = "pip install --upgrade onnxruntime"


def upgrade_advice() -> str:
    """Empty unless it is older. An older one lacks some kernels, and has faults in others."""
    from importlib.metadata import version

    installed, probed = version("onnxruntime"), probed_release()
    if _minor_release(installed) >= _minor_release(probed):
        return ""
    return f"onnxruntime {installed} lacks kernels and fixes that {probed} has; run: {UPGRADE}"


def _minor_release(version: str) -> list[int]:
    return [int(number) for number in version.split(".")[:2]]
