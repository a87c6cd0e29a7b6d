"""Sizes, retention and the strict pause, as E2B's Python SDK sends them. Prints the id of a sandbox that it leaves."""
from e2b import Sandbox, Template


def size_of(sandbox):
    cores, total = sandbox.commands.run("nproc; free -m | awk '/Mem/ { print $2 }'").stdout.split()
    return int(cores), (int(total) // 128 + 1) * 128


Template.build(
    Template().from_template("base"), "sized", cpu_count=1, memory_mb=512, max_cpu_count=2, max_memory_mb=1024
)
sandbox = Sandbox.create("sized", timeout=3600, memory_mb=640)
assert size_of(sandbox) == (1, 640)
sandbox.set_paused_retention(7200)
sandbox.pause(strict=True)
assert sandbox.get_info().paused_expires_at is not None
sandbox.connect(timeout=3600, on_resume={"cpu_count": 2, "memory_mb": 768})
assert size_of(sandbox) == (2, 768)
print(sandbox.sandbox_id)
