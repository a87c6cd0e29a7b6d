"""Prepares a repository once, forks it 16 ways, tries a different patch in each fork, and keeps the one whose tests
pass. With the variables from `brood env` set, and `e2b` installed from PyPI:

    python rollout.py
"""

import asyncio

from e2b import AsyncSandbox, CommandExitException

REPO = "/home/user/repo"
TIMEOUT = 10 * 60

BUGGY_SOURCE = """def is_leap(year):
    return year % 4 == 0
"""

TESTS = """from leap import is_leap

for year, expected in [(2023, False), (2024, True), (1900, False), (2000, True), (2200, False), (2020, True)]:
    assert is_leap(year) == expected, year
"""

# Where an agent would propose fixes, this guesses at the calendar's two exceptions.
CANDIDATES = [
    f"year % 4 == 0 and (year % {skipped} != 0 or year % {kept} == 0)"
    for skipped in (20, 100, 200, 500)
    for kept in (100, 200, 400, 800)
]


def patch_for(expression: str) -> str:
    return f"""--- a/leap.py
+++ b/leap.py
@@ -1,2 +1,2 @@
 def is_leap(year):
-    return year % 4 == 0
+    return {expression}
"""


async def passes(sandbox: AsyncSandbox, expression: str) -> bool:
    await sandbox.files.write("/tmp/fix.patch", patch_for(expression))
    await sandbox.commands.run("git apply /tmp/fix.patch", cwd=REPO, timeout=TIMEOUT)
    try:
        await sandbox.commands.run("python3 test_leap.py", cwd=REPO, timeout=TIMEOUT)
        return True
    except CommandExitException:
        # Failing tests are the patch's fault. Anything else is not, and must not be scored.
        return False


async def main() -> None:
    parent = await AsyncSandbox.create(timeout=TIMEOUT)
    children: list[AsyncSandbox] = []
    try:
        # The slow part of a real task, such as cloning and installing, is done here only once.
        await parent.files.write(f"{REPO}/leap.py", BUGGY_SOURCE)
        await parent.files.write(f"{REPO}/test_leap.py", TESTS)
        await parent.commands.run("git init --quiet && git add .", cwd=REPO)

        forks = await parent.fork(count=len(CANDIDATES), timeout=TIMEOUT, request_timeout=TIMEOUT)
        children = [fork for fork in forks if isinstance(fork, AsyncSandbox)]
        for fork in forks:
            if isinstance(fork, Exception):
                raise fork

        results = await asyncio.gather(*map(passes, children, CANDIDATES))
        for passed, expression in zip(results, CANDIDATES):
            print("pass" if passed else "FAIL", expression)

        if not any(results):
            raise SystemExit("No patch passed")
        winner = children[results.index(True)]
        print((await winner.commands.run("git diff", cwd=REPO)).stdout)
    finally:
        await asyncio.gather(*(sandbox.kill() for sandbox in [parent, *children]))


asyncio.run(main())
