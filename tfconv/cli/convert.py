"""`tfconv MODEL`: convert, verify, write and print a summary."""

from __future__ import annotations

import argparse
from contextlib import AbstractContextManager, nullcontext

from tfconv.cli import flags as shared
from tfconv.cli.terminal import print_message, print_summary, progress
from tfconv.errors import UsageError
from tfconv.text import printable
from tfconv.version import __version__

_OTHER_COMMANDS = """other commands:
  tfconv verify SOURCE MODEL.onnx   check a model made earlier
  tfconv coverage [MODEL]           say what converts, and at which opset

exit status: 0 written, 1 cannot read or convert, 2 wrong usage, 3 mismatch"""


def main(arguments: list[str]) -> int:
    flags = _parser().parse(arguments)
    source = shared.source_of(flags)
    if source is None:
        raise UsageError("give a model to convert, as in: tfconv path/to/saved_model")

    from tfconv.cli import outputs, summary
    from tfconv.pipeline.run import convert_graph

    path = outputs.model_path(source, flags)
    with _debugging(flags.debug), progress(not flags.quiet) as show:
        conversion = convert_graph(source, progress=show, **shared.keywords_of(flags))

        def show_bytes(done: int, total: int) -> None:
            show(f"writing, {summary.byte_count(done)} of {summary.byte_count(total)}")

        show("writing")
        with outputs.frozen_graph_beside(conversion, flags.output_frozen_graph):
            written = conversion.save(path, external_data=flags.external_data, progress=show_bytes)
    if not flags.quiet:
        print_summary(summary.describe(conversion, written, verbose=flags.verbose or flags.debug))
    elif flags.verify and conversion.verification.status != "verified":
        print_message(printable(f"warning: {conversion.verification}"))
    return 0


def _debugging(enabled: bool) -> AbstractContextManager[None]:
    if not enabled:
        return nullcontext()
    from tfconv.cli.dumps import dumping_graphs

    return dumping_graphs()


def _parser() -> shared.Parser:
    parser = shared.Parser(
        "tfconv",
        "Convert a TensorFlow, Keras, TFLite, TensorFlow.js or JAX model to ONNX,\n"
        "and check the result against the original.",
        usage="%(prog)s MODEL [--output FILE] [--opset N] [options]",
        epilog=_OTHER_COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("source", nargs="?", metavar="MODEL", help="a file, folder or archive, of any format")
    add(
        "-o",
        "--output",
        type=shared.output_file,
        metavar="FILE",
        help="default: the model's name with .onnx",
    )
    add("--external-data", "--large-model", action="store_true", help="put weights in FILE.data")
    add(
        "--output-frozen-graph",
        type=shared.output_file,
        metavar="FILE",
        help="also save the frozen source",
    )
    add("--version", action="version", version=f"%(prog)s {__version__}")
    shared.add_source_flags(parser)
    shared.add_boundary_flags(parser)

    shared.add_target_flags(parser, "18")
    add = parser.add_argument_group("conversion").add_argument
    add("--no-optimize", dest="optimize", action="store_false", help="skip the optimizer")
    add("--float16", action="store_true", help="weights and arithmetic in half precision")
    add("--custom-ops", metavar="OP[:DOMAIN],...", help="ops to pass through as they are")
    add(
        "--extra-opset",
        dest="extra_opsets",
        type=_versions,
        metavar="DOMAIN:N,...",
        help="the versions of custom domains",
    )
    add(
        "--continue-on-error",
        dest="keep_unsupported",
        action="store_true",
        help="pass through every op that has no handler",
    )

    add = shared.add_verification_flags(parser).add_argument
    add("--require-verified", action="store_true", help="write no file unless it is verified")
    add("--no-verify", dest="verify", action="store_false", help="do not run the check")
    shared.add_verbosity_flags(parser)
    return parser


def _versions(text: str) -> dict[str, int]:
    pairs = [entry.strip().rpartition(":") for entry in text.split(",")]
    if not all(domain and version.isascii() and version.isdigit() for domain, _, version in pairs):
        raise argparse.ArgumentTypeError(f"{text!r} is not like 'com.example:1'")
    return {domain: int(version) for domain, _, version in pairs}
