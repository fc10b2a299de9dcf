import numpy as np
import pytest
import tensorflow as tf

from tests.readers.models import X, assert_gives, ops, read, save_v1, session, v1
from tfconv.errors import ReadError
from tfconv.readers.folder import Folder
from tfconv.readers.tensorflow.resources import snappy
from tfconv.readers.tensorflow.resources.bundle import Bundle

SHARD = "variables/variables.data-00000-of-00001"
WEIGHT = np.arange(300 * 200, dtype=np.float32).reshape(300, 200)


def write(prefix, tensors, specs=None):
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(tensors),
        shape_and_slices=specs or [""] * len(tensors),
        tensors=[tf.constant(array) for array in tensors.values()],
    )


def opened(folder):
    return Bundle(Folder(folder / "b.meta", allow_outside=False), "b")


def test_tensors_of_every_kind_come_back(tmp_path):
    tensors = {
        "weight": WEIGHT,
        "words": np.array([[b"", b"\xff" * 300]], object),
        "flag": np.array(True),
        "empty": np.zeros((0, 3), np.float16),
        **{f"layer_{i}/step": np.array(i, np.int64) for i in range(100)},
    }
    write(tmp_path / "b", tensors)
    bundle = opened(tmp_path)
    for name, array in tensors.items():
        np.testing.assert_array_equal(bundle.tensor(name.encode()).load(), array, strict=True)
    assert bundle.tensor(b"weight").checksum is not None


def test_slices_in_several_shards_are_joined(tmp_path):
    write(tmp_path / "top", {"w": WEIGHT[:100]}, ["300 200 0,100:-"])
    write(tmp_path / "bottom", {"w": WEIGHT[100:]}, ["300 200 100,200:-"])
    parts = [str(tmp_path / "top"), str(tmp_path / "bottom")]
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=str(tmp_path / "b"))
    bundle = opened(tmp_path)
    np.testing.assert_array_equal(bundle.tensor(b"w").load(), WEIGHT)
    region = bundle.tensor(b"w", "300 200 90,20:5,10").load()
    np.testing.assert_array_equal(region, WEIGHT[90:110, 5:15])


def test_a_partitioned_variable_converts(tmp_path):
    with session() as runner:
        x = v1.placeholder(tf.float32, [None, 3])
        y = x @ v1.get_variable("w", [3, 4], partitioner=v1.fixed_size_partitioner(2, axis=1))
        runner.run(v1.global_variables_initializer())
        save_v1(tmp_path / "m", runner, {"x": x}, {"y": y})
        expected = runner.run(y, {x: X})
    assert_gives(tmp_path / "m", {"x": X}, {"y": expected})


def test_snappy_copies_may_overlap():
    literal, near_copy, far_copy = b"\x04ab", b"\x05\x02", b"\x06\x03\x00"
    assert snappy.decompress(b"\x09" + literal + near_copy + far_copy) == b"abababaab"
    with pytest.raises(ReadError):
        snappy.decompress(b"\x05" + near_copy)


@pytest.mark.parametrize("position", [0, 100, -1])
def test_a_flipped_byte_in_a_shard_is_found(dense, position):
    data = bytearray((dense / SHARD).read_bytes())
    data[position] ^= 1
    (dense / SHARD).write_bytes(data)
    with pytest.raises(ReadError, match="fails its checksum"):
        read(dense)


@pytest.mark.parametrize("name", [SHARD, "variables/variables.index", "saved_model.pb"])
def test_a_truncated_or_missing_file_is_refused(dense, name):
    (dense / name).write_bytes((dense / name).read_bytes()[:-9])
    with pytest.raises(ReadError, match="damaged or cut short"):
        read(dense)
    (dense / name).unlink()
    with pytest.raises(ReadError, match=r"is missing|holds no saved_model\.pb"):
        read(dense)


@pytest.mark.parametrize("name", [SHARD, "variables/variables.index", "saved_model.pb"])
def test_a_git_lfs_pointer_in_the_folder_is_named(dense, name):
    (dense / name).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    with pytest.raises(ReadError, match="git lfs pull"):
        read(dense)


def test_a_shard_outside_the_folder_needs_the_flag(dense, tmp_path):
    (dense / SHARD).symlink_to((dense / SHARD).rename(tmp_path / "elsewhere"))
    with pytest.raises(ReadError, match="--allow-outside-files"):
        read(dense)
    assert "MatMul" in ops(read(dense, allow_outside_files=True))


def test_a_model_may_be_links_into_one_store(dense, tmp_path):
    (tmp_path / "blobs").mkdir()
    for index, path in enumerate([path for path in dense.rglob("*") if path.is_file()]):
        path.symlink_to(path.rename(tmp_path / "blobs" / str(index)))
    assert "MatMul" in ops(read(dense))
