"""Starts ipykernel with what E2B's SDKs expect of it: tables and charts as data, and plain tracebacks."""

import io
import json
import os
import random
import sys

from ipykernel.kernelapp import IPKernelApp
from IPython.core.formatters import BaseFormatter
from traitlets.config import Config

from brood_charts import describe_figure
from brood_fonts import fall_back_on_cjk_font
from brood_values import describe_json, describe_table


class Hooks:
    """What the server calls, as get_ipython().brood."""

    def change_environment(self, changes):
        for name, value in json.loads(changes).items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def reseed(self):
        """Without this, every sandbox of the template would draw the same numbers."""
        random.seed()
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()


def send_formats_as_text(session):
    """The server would round an integer past 2**53 if it parsed one, and turn 1.0 into 1. So it gets JSON to pass on."""
    serialize = session.serialize

    def serialize_formats(message, *args, **options):
        content = message["content"]
        if message["msg_type"] in ("execute_result", "display_data", "update_display_data"):
            texts = {kind: session.pack(value).decode(errors="replace") for kind, value in content["data"].items()
                     if not isinstance(value, str)}
            data = {kind: value for kind, value in content["data"].items() if kind not in texts}
            message = {**message, "content": {**content, "data": data, "json_texts": texts}}
        return serialize(message, *args, **options)

    session.serialize = serialize_formats


def add_format(shell, media_type, class_path, describe):
    """The class goes by name, so that its library is not imported for it."""

    class Formatter(BaseFormatter):
        def __call__(self, value):
            if not any(f"{cls.__module__}.{cls.__name__}" == class_path for cls in type(value).__mro__):
                return None
            try:
                return describe(value)
            except Exception:
                # The other forms of the value are still of use.
                return None

    shell.display_formatter.formatters[media_type] = Formatter(parent=shell.display_formatter)


def show_images_inline():
    from PIL import ImageShow

    ImageShow.register(ImageShow.IPythonViewer(), 0)


def preload(shell):
    import matplotlib.pyplot as plt
    import pandas

    shell.display_formatter.format(pandas.DataFrame({"a": [1.5]}))
    plt.plot([0, 1])
    plt.savefig(io.BytesIO(), format="png")
    plt.close()


def main():
    config = Config()
    config.InteractiveShell.colors = "NoColor"
    config.HistoryManager.enabled = False
    config.PlainTextFormatter.max_seq_length = 0
    sys.path.pop(0)
    app = IPKernelApp.instance(config=config)
    app.initialize()

    shell = app.shell
    shell.brood = Hooks()
    add_format(shell, "application/vnd.brood.table+json", "pandas.core.frame.DataFrame", describe_table)
    add_format(shell, "application/vnd.brood.chart+json", "matplotlib.figure.Figure", describe_figure)
    for container in (dict, list):
        shell.display_formatter.formatters["application/json"].for_type(container, describe_json)
    send_formats_as_text(app.session)
    fall_back_on_cjk_font()
    show_images_inline()
    if os.environ.pop("BROOD_PRELOAD", None):
        preload(shell)
    app.start()


main()
