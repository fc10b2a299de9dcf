"""Damages models at random and converts them. It runs by itself, so that it can be capped.

python -m tests.readers.mutation MODELS_FOLDER KIND FIRST_SEED COUNT
"""

import random
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

import google_crc32c
import onnx

import tfconv
from tfconv.readers.tensorflow.graphs import protos, wire
from tfconv.readers.tensorflow.resources import sstable

MEMORY_CAP = 4 * 2**30
CPU_SECONDS_PER_INPUT = 10
NUMBERS = [0, 1, -1, 2, 3, 4, 7, 9, 20, 21, 255, 2**16, 2**31 - 1, -(2**31), 2**62]


def mutate_bytes(data, rng):
    start = rng.randrange(len(data) + 1)
    end = start + rng.choice([0, 1, 1, 1, 4, 30, len(data)])
    return data[:start] + rng.choice([b"", rng.randbytes(1), data[start:end] * 2]) + data[end:]


def places(message):
    """Each field that is set, as its message, its descriptor and its value."""
    for field, value in message.ListFields():
        if field.name in ("stripped_op_list", "debug_info", "experimental_debug_info"):
            continue
        yield message, field, value
        if field.message_type is None:
            continue
        if field.message_type.GetOptions().map_entry:
            inner = [value[key] for key in sorted(value)]
        else:
            inner = [value] if hasattr(value, "ListFields") else value
        for child in inner:
            if hasattr(child, "ListFields"):
                yield from places(child)


def mutate_fields(message, rng):
    """Change one field, so that the damage gets past the parser."""
    found = list(places(message))
    if not found:
        return
    owner, field, value = rng.choice(found)

    def another(old):
        peers = [v for _, f, v in found if f is field]
        peer = rng.choice(peers)
        if rng.random() < 0.5 or isinstance(old, bool):
            return peer if isinstance(peer, type(old)) else rng.choice(peer)
        if isinstance(old, bytes):
            return mutate_bytes(old, rng)
        if isinstance(old, str):
            return rng.choice(["", f"^{old}", f"{old}:1", old[:-1], f"../{old}"])
        return rng.choice(NUMBERS)

    if rng.random() < 0.15 or hasattr(value, "ListFields"):
        owner.ClearField(field.name)
    elif hasattr(value, "keys"):
        del value[rng.choice(sorted(value))]
    elif field.message_type:
        del value[rng.randrange(len(value))]
    else:
        is_single = isinstance(value, str | bytes | int | float)
        index = None if is_single else rng.randrange(len(value))
        new = another(value if is_single else value[index])
        if field.cpp_type in (field.CPPTYPE_INT32, field.CPPTYPE_ENUM):
            new = min(new, 2**31 - 1)
        elif field.cpp_type in (field.CPPTYPE_UINT32, field.CPPTYPE_UINT64):
            new %= 2**32
        if is_single:
            setattr(owner, field.name, new)
        else:
            value[index] = new


def mutate_message(kind, data, rng):
    if rng.random() < 0.2:
        return mutate_bytes(data, rng)
    message = protos.message_class(kind, deferred=False).FromString(data)
    for _ in range(rng.choice([1, 1, 2, 4])):
        mutate_fields(message, rng)
    if kind == "GraphDef" and rng.random() < 0.05:
        return mutate_bytes(str(message).encode(), rng)
    return message.SerializeToString(deterministic=True)


def mutate_index(data, rng):
    """Damage under valid checksums, since damage under invalid ones gets no further."""
    table = sstable.read_table(data)
    key = rng.choice(sorted(table))
    table[key] = mutate_message("BundleEntryProto" if key else "BundleHeaderProto", table[key], rng)
    block = table_block(table)
    if rng.random() < 0.2:
        block = mutate_bytes(block, rng)
    first = sealed(block, is_compressed=rng.random() < 0.05)
    index = table_block({b"\xff": wire.varint(0) + wire.varint(len(block))})
    handles = bytes(2) + wire.varint(len(first)) + wire.varint(len(index))
    return first + sealed(index) + handles.ljust(40, b"\0") + data[-8:]


def table_block(table):
    entries = (
        b"\0" + wire.varint(len(key)) + wire.varint(len(value)) + key + value
        for key, value in table.items()
    )
    return b"".join(entries) + bytes(4) + (1).to_bytes(4, "little")


def sealed(block, is_compressed=False):
    block += bytes([is_compressed])
    return block + sstable.masked(google_crc32c.value(block)).to_bytes(4, "little")


def damage(kind, folder, rng):
    """Damage one file in the folder, and return the source to convert."""
    if kind == "graphdef":
        path = folder / "graph.pb"
        path.write_bytes(mutate_message("GraphDef", path.read_bytes(), rng))
        return path
    if kind == "saved_model":
        path = folder / "saved_model.pb"
        path.write_bytes(mutate_message("SavedModel", path.read_bytes(), rng))
    elif rng.random() < 0.8:
        path = folder / "variables" / "variables.index"
        path.write_bytes(mutate_index(path.read_bytes(), rng))
    else:
        path = rng.choice(sorted(folder.glob("*/*")))
        path.write_bytes(mutate_bytes(path.read_bytes(), rng))
    return folder


def outcome(source):
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_PER_INPUT)
    try:
        onnx.checker.check_model(tfconv.convert_graph(source, verify=False).model, full_check=True)
    except tfconv.InternalError:
        raise  # The damage should have been named before the checker found it.
    except tfconv.ConversionError as error:
        return type(error).__name__
    return "converted"


class TooSlow(BaseException):
    pass


def time_out(*_):
    raise TooSlow


def fuzz(damaged_source, first_seed, count):
    """Convert `damaged_source(scratch_folder, rng)` for each seed. Returns whether any crashed."""
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    signal.signal(signal.SIGPROF, time_out)
    outcomes = Counter()
    for seed in range(first_seed, first_seed + count):
        with tempfile.TemporaryDirectory() as scratch:
            source = damaged_source(Path(scratch), random.Random(seed))
            try:
                outcomes[outcome(source)] += 1
            except (Exception, TooSlow):  # noqa: BLE001
                outcomes["crashed"] += 1
                print(f"seed {seed}:\n{traceback.format_exc(limit=-4)}")
    signal.setitimer(signal.ITIMER_PROF, 0)
    print(dict(outcomes))
    return bool(outcomes["crashed"])


def main(models, kind, first_seed, count):
    marker = "graph.pb" if kind == "graphdef" else "saved_model.pb"
    originals = sorted(path.parent for path in Path(models).glob(f"*/{marker}"))

    def damaged_source(scratch, rng):
        return damage(kind, shutil.copytree(rng.choice(originals), scratch / "m"), rng)

    return fuzz(damaged_source, int(first_seed), int(count))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
