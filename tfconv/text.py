"""Makes names from a model or from the file system safe to show and to store."""


def printable(text: str) -> str:
    """Escape control characters, so that a terminal does not obey them."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def valid_utf8(name: str) -> str:
    """Replace the bytes of a file name that are not UTF-8, which ONNX and JSON cannot hold."""
    return name.encode(errors="replace").decode()
