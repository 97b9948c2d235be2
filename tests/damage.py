"""Seeded damage to files, made inside their compression so that it reaches the readers."""

import gzip
import io
import random
import re
import zipfile

_WORDS = [b"-1", b"0", b"1", b"7", b"99999999", b"1e999", b"null", b"[]", b"{}", b'""', b"0.5"]


def damaged(data, ending, seed):
    rng = random.Random(seed)
    if ending == "spz" and data.startswith(b"\x1f\x8b") and seed % 4:
        return gzip.compress(_mutated(gzip.decompress(data), rng), 1)
    if ending == "sog" and seed % 4:
        with (
            zipfile.ZipFile(io.BytesIO(data)) as old,
            zipfile.ZipFile(out := io.BytesIO(), "w") as new,
        ):
            victim = rng.choice(old.namelist() + ["meta.json"] * 6)
            for name in old.namelist():
                new.writestr(
                    name, _mutated(old.read(name), rng) if name == victim else old.read(name)
                )
        return out.getvalue()
    return _mutated(data, rng)


def _mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        # Headers are at the start, and in a .ksplat also after 4096 bytes.
        start, span = rng.choice([(0, 48), (0, 2000), (4096, 48), (0, len(data))])
        at = (start + rng.randrange(span + 1)) % max(len(data), 1)
        kind = rng.randrange(8)
        if kind == 0:
            del data[at : at + rng.choice([1, 4, len(data)])]
        elif kind < 4:
            data[at : at + 1] = rng.randbytes(1)
        elif kind == 4:
            data[at : at + 4] = rng.choice([b"\xff\xff\xff\xff", b"\0\0\x80\x7f", bytes(4)])
        elif values := list(re.finditer(rb'(?<=[ :\[])(-?[\d.]+|"\w+"|\[[^][]*\])', bytes(data))):
            value = rng.choice(values)
            data[value.start() : value.end()] = rng.choice(_WORDS).ljust(len(value[0]))
    return bytes(data)
