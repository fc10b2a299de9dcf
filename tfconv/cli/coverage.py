"""`tfconv coverage [MODEL]`: what converts, at which opset, and for which target."""

from __future__ import annotations

from tfconv.cli import flags as shared
from tfconv.cli.terminal import print_result, progress

_FORMAT_OF_SUFFIX = {".md": "markdown", ".json": "json", ".htm": "html", ".html": "html"}


def main(arguments: list[str]) -> int:
    flags = _parser().parse(arguments)
    source = shared.source_of(flags)

    from tfconv.cli.outputs import check_output
    from tfconv.coverage import report_coverage
    from tfconv.writer import replacing

    if flags.output:
        check_output(flags.output, source, flags.target)
    with progress(not flags.quiet) as show:
        show("trying opsets and targets")
        report = report_coverage(source, **shared.keywords_of(flags))
    suffix = flags.output.suffix if flags.output else ""
    text = report.render(flags.report_format or _FORMAT_OF_SUFFIX.get(suffix, "text"))
    if flags.output:
        with replacing(flags.output) as (draft,):
            draft.write_bytes(text.encode(errors="replace"))
    elif not flags.quiet:
        print_result(text.removesuffix("\n"))
    return 0 if report.is_met else 1


def _parser() -> shared.Parser:
    parser = shared.Parser(
        "tfconv coverage",
        "Say what a model needs, or without one what tfconv converts. "
        "Exits 1 if --opset or --target is given and the model does not meet it.",
        usage="%(prog)s [MODEL] [options]",
    )
    add = parser.add_argument
    add("source", nargs="?", metavar="MODEL", help="a source, or an .onnx file from any tool")
    add("-o", "--output", type=shared.output_file, metavar="FILE", help="default: print it")
    add(
        "--format",
        dest="report_format",
        choices=["text", "markdown", "json", "html"],
        help="default: by the output's suffix, else text",
    )
    shared.add_source_flags(parser)
    shared.add_target_flags(parser, "none")
    shared.add_verbosity_flags(parser)
    return parser
