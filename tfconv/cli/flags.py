"""The flags that several commands share. A flag's `dest` is its keyword in the library."""

from __future__ import annotations

import argparse
import os
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from tfconv.config import Options
from tfconv.errors import UsageError

_SOURCE_FLAGS = {
    "saved_model": ("--saved-model", "DIR", "a SavedModel"),
    "graphdef": ("--graphdef --input", "FILE", "a frozen GraphDef, binary or text"),
    "checkpoint": ("--checkpoint", "PATH", "a TF1 checkpoint: its .meta, prefix or folder"),
    "keras": ("--keras", "FILE", "a .keras or .h5 file, or an architecture JSON"),
    "tflite": ("--tflite", "FILE", "a .tflite or .circle file"),
    "tfjs": ("--tfjs", "PATH", "a TensorFlow.js model.json, or its folder"),
}


class Parser(argparse.ArgumentParser):
    """Takes each flag with dashes or underscores, and raises `UsageError` rather than exit."""

    def __init__(self, prog: str, description: str, **more: Any) -> None:
        super().__init__(prog, description=description, allow_abbrev=False, **more)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nsee {self.prog} --help")

    def parse(self, arguments: list[str]) -> argparse.Namespace:
        flags, unknown = self.parse_known_intermixed_args(list(map(_with_dashes, arguments)))
        if unknown:
            from difflib import get_close_matches

            close = get_close_matches(unknown[0].partition("=")[0], self._option_string_actions, 1)
            hint = f"; did you mean {close[0]}?" if close and unknown[0].startswith("-") else ""
            self.error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
        return flags


def _with_dashes(argument: str) -> str:
    flag, equals, value = argument.partition("=")
    return flag.replace("_", "-") + equals + value if flag.startswith("--") else argument


def add_source_flags(parser: Parser) -> None:
    add = parser.add_argument_group("source").add_argument
    for name, (flags, metavar, text) in _SOURCE_FLAGS.items():
        add(*flags.split(), dest=name, metavar=metavar, help=text)
    add("--member", metavar="NAME", help="the model to convert, in an archive of several")
    add("--tag", metavar="TAGS", help="the SavedModel's tags (default: serve)")
    add("--signature-def", dest="signature", metavar="NAME", help="the signature to convert")
    add("--concrete-function", type=int, metavar="INDEX", help="a trace of __call__ to convert")
    add("--inputs", metavar="NAMES", help="inputs, perhaps with shapes: 'x:0[batch,-1,3],y:0'")
    add("--outputs", metavar="NAMES", help="outputs; both lists may cut the graph")
    add("--set-inputs", metavar="NAME=VALUE,...", help="inputs to replace by constants: rate=0")
    add("--use-graph-names", action="store_true", help="name by tensor, not by signature key")
    add("--use-default", metavar="NAMES", help="optional inputs to fix at their defaults")
    add("--ignore-default", metavar="NAMES", help="optional inputs to make required")
    add(
        "--expose-state",
        action=argparse.BooleanOptionalAction,
        help="make all state inputs and outputs, or none (default: what a later call reads)",
    )
    add("--dequantize", action="store_true", help="make a quantized model plain float")
    add(
        "--custom-objects",
        action="append",
        metavar="FILE.py",
        help="a file or module with a Keras model's own layers; may be repeated",
    )
    add("--allow-unsafe-keras", action="store_true", help="run the code of Lambda layers")
    add("--allow-outside-files", action="store_true", help="read outside the model's folder")


def add_target_flags(parser: Parser, default_opset: str) -> None:
    group = parser.add_argument_group("target")
    group.add_argument("--opset", type=_opset, help=f"a number, or auto (default: {default_opset})")
    group.add_argument("--target", metavar="NAME_OR_FILE", help="a profile, such as openvino")


def add_boundary_flags(parser: Parser) -> None:
    add = parser.add_argument_group("the ONNX model's inputs and outputs").add_argument
    add("--rename-inputs", metavar="NAMES", help="new names for the inputs, in order")
    add("--rename-outputs", metavar="NAMES", help="new names for the outputs, in order")
    add("--inputs-as-nchw", metavar="NAMES", help="inputs that come channels first")
    add("--outputs-as-nchw", metavar="NAMES", help="outputs that leave channels first")
    add("--inputs-as-int64", metavar="NAMES", help="integer or bool inputs that come as int64")


def add_verification_flags(parser: Parser) -> Any:
    group = parser.add_argument_group("verification")
    group.add_argument(
        "--verify-data", action="append", metavar="FILE.npz", help="real inputs; may be repeated"
    )
    group.add_argument("--save-mismatch", metavar="DIR", help="keep a mismatch's model and data")
    group.add_argument("--runtime", metavar="NAME", help="also run it in openvino, opencv or tract")
    group.add_argument("--rtol", type=float, help="the relative tolerance")
    group.add_argument("--atol", type=float, help="the absolute tolerance")
    group.add_argument(
        "--load-op-libraries",
        dest="op_libraries",
        type=lambda text: text.split(","),
        metavar="FILES",
        help="libraries with custom TensorFlow ops",
    )
    return group


def add_verbosity_flags(parser: Parser) -> None:
    add = parser.add_argument_group("messages").add_argument
    add("-q", "--quiet", action="store_true", help="print only errors and warnings")
    add("-v", "--verbose", action="count", default=0, help="add op counts and unfused layers")
    add("--debug", action="store_true", help="like --verbose, with tracebacks and graph dumps")


def source_of(flags: argparse.Namespace) -> str | None:
    """The source's path. Which flag gave it does not matter: its content tells the format."""
    given = [
        path for name in (*_SOURCE_FLAGS, "source") if (path := getattr(flags, name)) is not None
    ]
    if len(given) > 1:
        raise UsageError(f"give one model, not {' and '.join(map(repr, given))}")
    return given[0] if given else None


def keywords_of(flags: argparse.Namespace) -> dict[str, Any]:
    """The library's keyword arguments for the flags that were given."""
    given = {field.name: getattr(flags, field.name, None) for field in fields(Options)}
    return {name: value for name, value in given.items() if value is not None and name != "source"}


def output_file(text: str) -> Path:
    if not os.path.basename(text):
        raise argparse.ArgumentTypeError(f"{text!r} is a folder; give the file's name too")
    return Path(os.path.expanduser(text))


def _opset(text: str) -> int | str:
    if text != "auto" and not (text.isascii() and text.removeprefix("-").isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor 'auto'")
    return text if text == "auto" else int(text)
