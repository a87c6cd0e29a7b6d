"""Drives the built-in desktop with E2B's SDK, and prints what it saw as JSON."""
import io
import json
import os
import time

from e2b_desktop import Sandbox
from PIL import Image, ImageChops

TEXT = "Typed into Brood"


def wait_for_window(application):
    # A search fails if any window closes meanwhile.
    desktop.commands.run(f"until xdotool search --onlyvisible --class {application}; do sleep 2; done", timeout=300)
    return desktop.get_application_windows(application)[-1]


def screenshot():
    return Image.open(io.BytesIO(desktop.screenshot())).convert("RGB")


desktop = Sandbox.create(timeout=1800, request_timeout=600)
wait_for_window("xfce4-panel")
desktop.launch("org.xfce.mousepad")
editor = wait_for_window("mousepad")
desktop.commands.run(f"xdotool windowmove --sync {editor} 100 100")
desktop.left_click(300, 300)
before = screenshot()
desktop.write(TEXT)
desktop.press(["ctrl", "a"])
desktop.press(["ctrl", "c"])
time.sleep(3)
typed = desktop.commands.run("until xclip -o -selection clipboard; do sleep 1; done").stdout
after = screenshot()
if path := os.environ.get("BROOD_TEST_SCREENSHOT"):
    after.save(path)

desktop.stream.start()
print(json.dumps({
    "sandboxId": desktop.sandbox_id,
    "size": desktop.get_screen_size(),
    "pointer": desktop.get_cursor_position(),
    "typed": typed,
    "hasChanged": ImageChops.difference(before, after).crop((100, 100, 400, 250)).getbbox() is not None,
}))
