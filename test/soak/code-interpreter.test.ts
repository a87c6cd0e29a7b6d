import { Sandbox } from "@e2b/code-interpreter";
import { beforeAll, describe, expect, test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { pythonPath } from "../support/programs.ts";
import { useServer } from "../support/server.ts";

const server = useServer();
const PATIENT = { timeoutMs: 150_000 };
let sandbox;

// The first create boots the template and waits for Python to be warm.
beforeAll(async () => {
  sandbox = await Sandbox.create({ envs: { GREETING: "hello" }, timeoutMs: 1_800_000, requestTimeoutMs: 600_000 });
}, 600_000);

const runCode = (code, options = {}) => sandbox.runCode(code, { ...PATIENT, ...options });
const stdoutOf = async (code, options = {}) => (await runCode(code, options)).logs.stdout.join("");

/** Starts code that prints and then hangs, and drops the connection as a client's timeout does. */
async function abandon(code, language) {
  const response = await execute({ code, language });
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) if (text.includes("stdout")) break;
}

function execute(body, token = sandbox.envdAccessToken) {
  const headers = { "E2b-Sandbox-Id": sandbox.sandboxId, "E2b-Sandbox-Port": "49999", "X-Access-Token": token };
  return fetch(`${server.url}/execute`, { method: "POST", headers, body: JSON.stringify(body) });
}

describe("Python", () => {
  test("is warm, keeps state, and streams its output", async () => {
    const lines = [];
    const first = await runCode(
      "import sys; x = 6; print('é'); print('err', file=sys.stderr); 'pandas' in sys.modules",
      {
        onStdout: ({ line }) => lines.push(line),
      },
    );
    expect(first).toMatchObject({ text: "True", executionCount: 1, logs: { stderr: ["err\n"] } });
    expect(lines.join("")).toBe("é\n");
    expect(await runCode("x * 7")).toMatchObject({ text: "42", executionCount: 2 });
  });

  test("an error has its name, value and a plain traceback", async () => {
    const { error } = await runCode("1 / 0");
    expect(error).toMatchObject({ name: "ZeroDivisionError", value: "division by zero" });
    expect(error.traceback).toContain("----> 1 1 / 0");
  });

  test("a table comes as text, HTML and data", async () => {
    const { results: [table] } = await runCode("import pandas; pandas.DataFrame({'a': [1.5, None], 'b': ['x', 'y']})");
    expect(table.html).toContain("<table");
    expect(table.data).toEqual({ a: [1.5, null], b: ["x", "y"] });
  });

  test("results carry every value exactly", async () => {
    const answerTo = async (code) => await (await execute({ code })).text();
    const exact = `{"id":1234567890123456789,"2":[1.0,-0.0],"1":0.30000000000000004}`;
    expect((await answerTo(exact)).replaceAll(" ", "")).toContain(`"json":${exact}`);
    const shown = `display({"application/x+json": ${exact}}, raw=True)`;
    expect((await answerTo(shown)).replaceAll(" ", "")).toContain(`"extra":{"application/x+json":${exact}}`);
    const table = await answerTo(`import pandas, decimal
pandas.DataFrame(
    [[2**63 - 1, 1e-20, pandas.Timestamp("2020-01-02 03:04:05.000000006"), decimal.Decimal("0.10")],
     [1, -float("inf"), pandas.Timestamp("2020-01-02"), None]], columns=["n", "n", "t", "d"])`);
    expect(table.replaceAll(" ", "")).toContain(
      `"data":{"n":[9223372036854775807,1],"n.1":[1e-20,"-Infinity"],`
        + `"t":["2020-01-02T03:04:05.000000006","2020-01-02T00:00:00.000"],"d":["0.10",null]}`,
    );
    expect((await runCode("{1: 'a', '1': 'b'}")).results).toMatchObject([{ json: undefined }]);
  });

  test("a chart has glyphs for Chinese, Japanese and Korean, whatever its theme", async () => {
    const drawn = await runCode(`
      import matplotlib.pyplot as plt
      with plt.rc_context({"font.family": ["sans-serif"], "font.sans-serif": ["DejaVu Sans"]}):
        plt.title("销售 うりあげ 판매"); plt.show()`);
    expect(drawn).toMatchObject({ error: undefined, logs: { stderr: [] }, results: [{ png: expect.any(String) }] });
  });

  test("a figure comes as a PNG and as data", async () => {
    const { results: [figure] } = await runCode(`
      import matplotlib.pyplot as plt
      _, (line, bar, box, pie) = plt.subplots(1, 4)
      line.plot([1, 2], [3, 4], label="speed"); line.set_xlabel("Time (s)")
      bar.barh(["a", "b"], [5, 6], label="sales")
      box.boxplot([[1, 2, 3, 4, 50]])
      pie.pie([3, 1], labels=["most", "rest"])
      plt.show()`);
    expect(atob(figure.png).slice(1, 4)).toBe("PNG");
    expect(figure.chart.elements).toMatchObject([
      { type: "line", x_unit: "s", elements: [{ label: "speed", points: [[1, 3], [2, 4]] }] },
      { type: "bar", elements: [{ label: "a", group: "sales", value: 5 }, { label: "b", value: 6 }] },
      { type: "box_and_whisker", elements: [{ min: 1, median: 3, max: 4, outliers: [50] }] },
      { type: "pie", elements: [{ label: "most", angle: 270 }, { label: "rest", angle: 90 }] },
    ]);
  });
});

describe.each([
  {
    language: "python",
    assign: "kept = 'state'",
    print: "import os; print(kept, os.environ['GREETING'], os.environ.get('ONCE', 'none'))",
    hang: "import time; print('started', flush=True); time.sleep(600)",
  },
  {
    language: "js",
    assign: "import { basename } from 'path'; const kept = await Promise.resolve(basename('/state'))",
    print: "console.log(kept, require('process').env.GREETING, process.env.ONCE ?? 'none')",
    hang: "console.log('started'); while (true);",
  },
  {
    language: "bash",
    assign: "kept=state",
    print: "echo \"$kept $GREETING ${ONCE-none}\"",
    hang: "echo started; while :; do timeout 600 sleep 600 | cat; done",
  },
])("$language", ({ language, assign, print, hang }) => {
  test("has the sandbox's variables, and an execution's own for that execution only", async () => {
    await runCode(assign, { language });
    const envs = { GREETING: "hi", ONCE: "it's \"$x\" \\ 😀" };
    expect(await stdoutOf(print, { language, envs })).toBe(`state hi ${envs.ONCE}\n`);
    expect(await stdoutOf(print, { language })).toBe("state hello none\n");
  });

  test("is interrupted when its client leaves, and keeps its state", async () => {
    await runCode(assign, { language });
    await abandon(hang, language);
    expect(await stdoutOf(print, { language })).toBe("state hello none\n");
  });
});

test("JavaScript's output is whole, and its errors are reported", async () => {
  const execution = await runCode("for (let i = 0; i < 50; i++) console.log(i); 'last'", { language: "js" });
  expect([execution.logs.stdout.join("").split("\n").length, execution.text]).toEqual([51, "last"]);
  expect((await runCode("null.x", { language: "js" })).error.name).toBe("TypeError");
  expect((await runCode("let let (", { language: "js" })).error.name).toBe("SyntaxError");
});

test("JavaScript cells are Node's: its streams, modules, subprocesses and errors", async () => {
  const js = { language: "js" };
  await sandbox.files.write([
    { path: "node_modules/answer/package.json", data: `{"type": "module", "main": "index.js"}` },
    { path: "node_modules/answer/index.js", data: "export default 42" },
    { path: "local.js", data: "module.exports = __filename" },
  ]);
  const written = await runCode(
    `import answer from "answer";
    process.stdout.write("a"); process.stderr.write("b"); console.log(answer, require("./local"), __dirname);
    require("child_process").execSync("echo c", { stdio: "inherit" });
    new Promise((resolve) => setTimeout(resolve, 1, { answer }))`,
    js,
  );
  expect([written.logs.stdout.join(""), written.logs.stderr.join("")])
    .toEqual(["a42 /home/user/local.js /home/user\nc\n", "b"]);
  expect(written.results).toMatchObject([{ text: "{ answer: 42 }", json: { answer: 42 } }]);
  const late = await runCode("await new Promise(() => setTimeout(() => { throw new RangeError('late') }))", js);
  expect(late.error).toMatchObject({ name: "RangeError", value: "late" });
  expect((await runCode("throw 'text'", js)).error.value).toBe("text");
  await abandon("console.log('started'); await new Promise(() => {})", "js");
  expect((await runCode("const answer = 2n ** 64n; answer", js)).text).toBe("18446744073709551616n");
  expect(await stdoutOf("console.log('x'.repeat(300_000))", js)).toHaveLength(300_001);
});

test("TypeScript runs on Node too, and Deno's kernel has a name of its own", async () => {
  await runCode("import { sep } from 'path'; const n: number = 1", { language: "ts" });
  expect((await runCode("enum E { A = 2 }; sep + (n + E.A as number)", { language: "ts" })).text).toBe("/3");
  expect((await runCode("let x: (", { language: "ts" })).error.name).toBe("SyntaxError");
  expect((await runCode("typeof Deno.version as string", { language: "deno" })).text).toBe("object");

  const context = await sandbox.createCodeContext({ language: "javascript" });
  await runCode("const kind = typeof Deno.version", { context });
  expect((await runCode("kind", { context })).text).toBe("object");
});

test("under set -e a failure ends the cell, and the shell lives on", async () => {
  const context = await sandbox.createCodeContext({ language: "bash" });
  await runCode("set -euo pipefail; kept=state; fail() { (exit 4); echo unreached; }", { context });
  const cells = [
    ["grep x /dev/null", "1", ""],
    ["fail", "4", ""],
    ["(false; echo unreached) | cat", "1", ""],
    ["echo $unset", "1", ""],
    ["false || echo tested; trap 'echo trapped $?' ERR; fail", "4", "tested\ntrapped 4\n"],
  ];
  for (const [code, value, printed] of cells) {
    const { error, logs } = await runCode(`${code}; echo unreached`, { context });
    expect([error?.name, error?.value, logs.stdout.join("")], code).toEqual(["ExitStatus", value, printed]);
  }
  expect(await stdoutOf("trap - ERR; set +e; false; echo $kept", { context })).toBe("state\n");
  await sandbox.removeCodeContext(context);
});

test("contexts are separate, and can be restarted and removed, and an interpreter that exits is replaced", async () => {
  const context = await sandbox.createCodeContext({ language: "bash", cwd: "/etc" });
  expect((await sandbox.listCodeContexts()).at(-1)).toEqual(context);
  expect(await stdoutOf("own=1; pwd", { context })).toBe("/etc\n");
  expect(await stdoutOf("echo ${own-unset}", { language: "bash" })).toBe("unset\n");
  await sandbox.restartCodeContext(context);
  const failed = await runCode("echo ${own-unset}; (exit 3)", { context });
  expect(failed).toMatchObject({ logs: { stdout: ["unset\n"] }, error: { name: "ExitStatus", value: "3" } });
  expect((await runCode("exit 4", { context })).error.value).toContain("exited with status 4");
  expect(await stdoutOf("echo again", { context })).toBe("again\n");
  await sandbox.removeCodeContext(context);
  await expect(runCode("true", { context })).rejects.toThrow("not found");
});

test("bad requests are refused by name, and code needs the sandbox's token", async () => {
  await expect(runCode("1", { language: "r" })).rejects.toThrow("It runs python, javascript, typescript, bash");
  await expect(runCode("1", { envs: { "A=B": "" } })).rejects.toThrow("env_vars");
  await expect(sandbox.createCodeContext({ cwd: "/nowhere" })).rejects.toThrow("is not a directory");
  expect((await execute({ code: "1" }, "wrong")).status).toBe(401);
});

test("a variable set by runCode is there in each fork", async () => {
  await runCode("inherited = [1]");
  const forks = await sandbox.fork({ count: 2, requestTimeoutMs: 150_000 });
  for (const [index, fork] of forks.entries()) {
    if (fork instanceof Error) throw fork;
    const code = `import os; inherited.append(${index}); print(inherited, os.environ["E2B_SANDBOX_ID"])`;
    expect((await fork.runCode(code, PATIENT)).logs.stdout.join("")).toBe(`[1, ${index}] ${fork.sandboxId}\n`);
    await fork.kill();
  }
  expect((await runCode("inherited")).text).toBe("[1]");
});

test("the Python SDK works, and a new sandbox draws its own random numbers", async () => {
  const theirs = JSON.parse(await run([pythonPath(), packageFile("test/soak/code-interpreter.py")]));
  expect(theirs).toMatchObject({ text: "42", error: "NameError", chart: "scatter", table: { a: [1] } });
  const ours = await runCode("import random, numpy; [random.random(), numpy.random.rand()]");
  expect(theirs.draws[0]).not.toBe(ours.results[0].json[0]);
  expect(theirs.draws[1]).not.toBe(ours.results[0].json[1]);
});
