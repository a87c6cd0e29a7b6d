"""Writes, overwrites and deletes files and memory at random, never syncing, and checks them against a model."""
import hashlib
import mmap
import os
import random

PAGE = 4096
rng = random.Random(7)
memory = mmap.mmap(-1, 1024 * PAGE, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
files = {}
os.makedirs("scribe", exist_ok=True)


def noise(size):
    # Zeros too: they must mask what an older layer has.
    return bytes(size) if rng.random() < 0.3 else rng.randbytes(size)


def change():
    for _ in range(4):
        name = f"scribe/{rng.randrange(12)}"
        if name in files and rng.random() < 0.25:
            os.remove(name)
            del files[name]
            continue
        content = files.setdefault(name, bytearray())
        offset, data = rng.randint(0, len(content)), noise(rng.randint(1, 40_000))
        content[offset:offset + len(data)] = data
        fd = os.open(name, os.O_WRONLY | os.O_CREAT)
        os.pwrite(fd, data, offset)
        os.close(fd)
    start = rng.randrange(1000) * PAGE
    memory[start:start + 24 * PAGE] = noise(24 * PAGE)


def digest():
    on_disk = {f"scribe/{name}": open(f"scribe/{name}", "rb").read() for name in os.listdir("scribe")}
    assert on_disk == files
    return hashlib.md5(b"".join([memory[:], *(on_disk[name] for name in sorted(on_disk))])).hexdigest()


while True:
    order = open("/tmp/order").read().strip()
    try:
        before = digest()
        if order == "change":
            change()
        answer = f"{before} {digest()}"
    except AssertionError:
        answer = "files differ"
    with open("/tmp/answer", "w") as out:
        out.write(answer + "\n")
