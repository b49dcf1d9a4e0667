import zstandard

from gatewatch.collectors import compressed
from gatewatch.collectors.tail import Cursor, Tail


def test_reading_in_small_steps_decompresses_each_byte_only_a_few_times(scratch, monkeypatch):
    plain = b"".join(b'{"n":%d,"text":"%s"}\n' % (n, b"x" * 1000) for n in range(8000))
    (path := scratch / "a.jsonl.zst").write_bytes(zstandard.compress(plain))
    sizes, read = [], compressed.Decompressed.readinto
    monkeypatch.setattr(compressed.Decompressed, "readinto", lambda *given: sizes.append(read(*given)) or sizes[-1])
    cursor, numbers = Cursor(), []
    while cursor.offset < len(plain):
        with Tail(str(path), cursor) as tail:
            numbers += [record["n"] for record in tail.records(100_000)]
    assert numbers == list(range(8000))
    assert sum(sizes) < 6 * len(plain)
