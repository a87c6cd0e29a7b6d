"""The README's script through both of the Python SDK's clients, then the calls whose transport differs from JS's."""

import asyncio
import time

from e2b import AsyncSandbox, Sandbox

NAMES = ["a b+c%20#", "it's \"so\"", "back\\slash", "文件🐣"]


def blocking():
    with Sandbox.create() as sbx:
        sbx.files.write("hi.py", "print(6 * 7)")
        print("sync", sbx.commands.run("python3 hi.py").stdout, end="")

        sbx.files.make_dir("names")
        watcher = sbx.files.watch_dir("names")
        sbx.files.write_files([{"path": f"names/{name}", "data": name} for name in NAMES])
        assert [sbx.files.read(f"names/{name}") for name in NAMES] == NAMES
        seen = set()
        while seen != set(NAMES):
            seen.update(event.name for event in watcher.get_new_events())
            time.sleep(0.1)
        watcher.stop()

        cat = sbx.commands.run("cat", background=True, stdin=True)
        sbx.commands.send_stdin(cat.pid, "echo")
        sbx.commands.close_stdin(cat.pid)
        assert cat.wait().stdout == "echo"


async def concurrent():
    async with await AsyncSandbox.create() as sbx:
        changed = asyncio.Event()
        watcher = await sbx.files.watch_dir(".", lambda _event: changed.set())
        await sbx.files.write("hi.py", "print(6 * 7)", gzip=True)
        await changed.wait()
        await watcher.stop()
        print("async", (await sbx.commands.run("python3 hi.py")).stdout, end="")


blocking()
asyncio.run(concurrent())
