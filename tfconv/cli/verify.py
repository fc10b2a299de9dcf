"""`tfconv verify SOURCE MODEL.onnx`: check a model made earlier, or by another tool."""

from __future__ import annotations

from pathlib import Path

from tfconv.cli import flags as shared
from tfconv.cli.terminal import print_summary, progress
from tfconv.config import Options
from tfconv.errors import NotVerifiedError, ReadError, UsageError


def main(arguments: list[str]) -> int:
    flags = _parser().parse(arguments)
    *sources, model = flags.paths
    if len(sources) > 1:
        raise UsageError("give one source and one ONNX model")
    flags.source = sources[0] if sources else None
    source = shared.source_of(flags)
    if source is None:
        raise UsageError("give the source and the ONNX model, as in: tfconv verify model m.onnx")
    if not Path(model).is_file():
        raise ReadError(f"there is no ONNX model at {model}; give the source first, then the model")

    from tfconv.pipeline.run import verify_file

    with progress(not flags.quiet) as show:
        options = Options(source, progress=show, **shared.keywords_of(flags))
        verification = verify_file(options, Path(model))
    if verification.status != "verified":
        raise NotVerifiedError(verification)
    if not flags.quiet:
        print_summary(str(verification))
    return 0


def _parser() -> shared.Parser:
    parser = shared.Parser(
        "tfconv verify",
        "Run an ONNX model against its source. Exits 3 on a mismatch, and 1 if it cannot tell.",
        usage="%(prog)s SOURCE MODEL.onnx [options]",
    )
    parser.add_argument("paths", nargs="+", metavar="SOURCE MODEL.onnx")
    shared.add_source_flags(parser)
    shared.add_boundary_flags(parser)
    add = shared.add_verification_flags(parser).add_argument
    add("--float16", action="store_true", help="the model works in half precision")
    shared.add_verbosity_flags(parser)
    return parser
