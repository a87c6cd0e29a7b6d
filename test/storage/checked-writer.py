"""Stands in for a guest until its input closes: writes and checks a disk, and faults in a memory image.

Usage: checked-writer.py DISK IMAGE FLAT_IMAGE MODEL. Prints a line for every 50 rounds. Leaves in MODEL what the
disk must hold. Any wrong byte, I/O error or SIGBUS ends it with a failure.
"""
import mmap, os, random, select, sys

disk_path, image_path, flat_path, model_path = sys.argv[1:]
disk = os.open(disk_path, os.O_RDWR | os.O_DIRECT)
image = os.open(image_path, os.O_RDONLY)
memory = mmap.mmap(image, 0, mmap.MAP_PRIVATE, mmap.PROT_READ)
flat = open(flat_path, "rb").read()
model = bytearray(open(model_path, "rb").read())
aligned = memoryview(mmap.mmap(-1, 1 << 16))
chance = random.Random(1)


def some_range():
    length = chance.choice([512, 4096, 4096, 8704, 65536])
    step = chance.choice([512, 4096])
    return chance.randrange((len(model) - length) // step) * step, length


while not select.select([sys.stdin], [], [], 0)[0]:
    memory.madvise(mmap.MADV_DONTNEED)
    os.posix_fadvise(image, 0, 0, os.POSIX_FADV_DONTNEED)
    for _ in range(50):
        offset, length = some_range()
        aligned[:length] = model[offset : offset + length] = chance.randbytes(length)
        assert os.pwrite(disk, aligned[:length], offset) == length
        offset, length = some_range()
        assert os.preadv(disk, [aligned[:length]], offset) == length
        assert aligned[:length] == model[offset : offset + length], f"wrong disk bytes at {offset}"
        offset = chance.randrange(len(flat) - 4096)
        assert memory[offset : offset + 4096] == flat[offset : offset + 4096], f"wrong memory at {offset}"
    print("ok", flush=True)
open(model_path, "wb").write(model)
