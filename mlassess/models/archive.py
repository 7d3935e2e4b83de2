"""Named arrays as the bytes of one .npz file."""

import io
import zipfile

import numpy as np

from mlassess.array_types import Array

FILE = "model.npz"


def pack(arrays: dict[str, Array]) -> dict[str, bytes]:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type]
    return {FILE: buffer.getvalue()}


def unpack(files: dict[str, bytes]) -> dict[str, Array]:
    try:
        with zipfile.ZipFile(io.BytesIO(files[FILE])) as archive:
            # Stored uncompressed, so no file can unpack to more than its own size.
            if sum(entry.file_size for entry in archive.infolist()) > len(files[FILE]):
                raise ValueError("it unpacks to more than its size")
            return {
                name.removesuffix(".npy"): np.lib.format.read_array(
                    archive.open(name), allow_pickle=False
                )
                for name in archive.namelist()
            }
    except (zipfile.BadZipFile, EOFError, KeyError, MemoryError, NotImplementedError) as error:
        raise ValueError(str(error)) from error
