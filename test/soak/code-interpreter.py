"""Prints what e2b-code-interpreter gets from a new sandbox, as JSON."""

import json

from e2b_code_interpreter import Sandbox

with Sandbox.create(request_timeout=150) as sandbox:
    run = sandbox.run_code
    run("x = 6")
    print(json.dumps({
        "draws": run("import random, numpy; [random.random(), numpy.random.rand()]").results[0].json,
        "text": run("x * 7").text,
        "error": run("missing").error.name,
        "table": run("import pandas; pandas.DataFrame({'a': [1]})").results[0].data,
        "chart": run("import matplotlib.pyplot as plt; plt.scatter([1], [2]); plt.show()").results[0].chart.type,
    }))
