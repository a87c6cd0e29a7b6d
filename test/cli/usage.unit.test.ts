/** What the command does before it has a server. */
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { forkTree } from "../../cli/commands/list.ts";
import { createProgram } from "../../cli/program.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { BROOD, broodWith, launch } from "./brood.ts";
import { scratchDir } from "./scratch.ts";

const brood = broodWith(() => ({ BROOD_DATA_DIR: "/nonexistent" }));
const failure = (stderr) => ({ code: 1, stdout: "", stderr: expect.stringMatching(stderr) });

/** Something that is not Brood, on a loopback port. */
function otherServer(handler) {
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, handler);
  onTestFinished(() => server.shutdown());
  return { server, env: { E2B_API_URL: `http://127.0.0.1:${server.addr.port}`, E2B_API_KEY: "e2b_1f" } };
}

test("every command has examples in its help and a place in the manual", () => {
  const program = createProgram();
  const manual = readFileSync(packageFile("docs/cli.md"), "utf8");
  for (const command of program.createHelp().visibleCommands(program)) {
    let help = "";
    command.configureOutput({ writeOut: (text) => help += text }).outputHelp();
    expect(help).toContain("Examples:");
    expect(manual).toContain(`\`${command.name()}`);
  }
});

test.each([
  [["frok", "x"], /Did you mean fork\?/],
  [["ls"], /Found no Brood server[^]*brood serve/],
  [["timeout", "x", "soon"], /"soon" is not a duration/],
  [["fork", "-n", "0", "x"], /"0" is not a whole number/],
  [["start", "-e", "A"], /NAME=value/],
  [["exec", "x", "-u", "root", "id"], /Options go before the id/],
  [["cp", "a", "b"], /one of the two paths must be SANDBOX:PATH/],
  [["build", "/nonexistent"], /Cannot read \/nonexistent\/Dockerfile/],
])("brood %j says what is wrong", async (args, message) => {
  expect(await brood.attempt(args)).toMatchObject(failure(message));
});

test("a fault in a Dockerfile is reported with its line", async () => {
  const dir = scratchDir();
  Deno.writeTextFileSync(`${dir}/Dockerfile`, "FROM a\nCOPY <<NEVER_ENDED /file\n");
  expect(await brood.attempt(["build", dir])).toMatchObject(failure(/Dockerfile: .*line 2/));
});

test("a server that is down is named, with the remedy", async () => {
  const { server, env } = otherServer(() => new Response());
  await server.shutdown();
  expect(await brood.attempt(["ls"], { env })).toMatchObject(
    failure(/Cannot reach http:\/\/127.*refused[^]*brood serve/),
  );
});

test.each([200, 404])("a web server that answers %d with a page is told apart from Brood", async (status) => {
  const { env } = otherServer(() => new Response("<html>", { status, headers: { "Content-Type": "text/html" } }));
  expect(await brood.attempt(["ls"], { env })).toMatchObject(failure(/not Brood's/));
});

test("a redirect does not carry the key elsewhere", async () => {
  const keys = [];
  const elsewhere = otherServer((request) => (keys.push(request.headers.get("X-API-Key")), Response.json([])));
  const { env } = otherServer(() => Response.redirect(elsewhere.env.E2B_API_URL));
  expect((await brood.attempt(["ls"], { env })).code).toBe(1);
  expect(keys).toEqual([]);
});

test("bash completes commands, subcommands, options and their values", async () => {
  const bin = scratchDir();
  Deno.symlinkSync(BROOD, `${bin}/brood`);
  const script = `source <(brood completion bash)
    try() { COMP_WORDS=(brood "$@"); COMP_CWORD=$#; _brood; echo "\${COMPREPLY[*]}"; }
    try co; try template ''; try fork --c; try ls --state ''`;
  const { stdout } = await launch(["bash", "-c", script], {
    env: { PATH: `${bin}:${Deno.env.get("PATH")}` },
    input: "",
  }).ended;
  expect(stdout).toBe("connect console completion\nls rm push help\n--count\nrunning paused ended\n");
});

test("forks hang under their parents, and an orphan stands alone", () => {
  const family = [["a"], ["b", "a"], ["orphan", "gone"], ["c", "a"], ["d", "b"], ["e", "c"]];
  const tree = forkTree(family.map(([sandboxID, parentSandboxID]) => ({ sandboxID, parentSandboxID })));
  expect([...tree].map(([{ sandboxID }, branch]) => branch + sandboxID))
    .toEqual(["a", "├─ b", "│  └─ d", "└─ c", "   └─ e", "orphan"]);
});
