"""A zstd file, read as if it were plain."""

import io
from typing import Any

import zstandard


class Decompressed(io.RawIOBase):
    """Seeking back decompresses again from the start, so it is for rare use."""

    def __init__(self, raw: io.FileIO) -> None:
        self._raw = raw
        self._rewind()

    def _rewind(self) -> None:
        self._raw.seek(0)
        self._reader = zstandard.ZstdDecompressor().stream_reader(self._raw, read_across_frames=True, closefd=False)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._reader.tell()

    def readinto(self, buffer: Any) -> int:
        try:
            return int(self._reader.readinto(buffer))
        except zstandard.ZstdError as error:
            raise OSError(0, f"damaged zstd data ({error})") from None

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        target = offset + (self.tell() if whence == io.SEEK_CUR else 0)
        if target < self.tell():
            self._rewind()
        while self.tell() < target and self.readinto(bytearray(min(1 << 20, target - self.tell()))):
            pass
        return self.tell()

    def close(self) -> None:
        self._raw.close()
        super().close()
