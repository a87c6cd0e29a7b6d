import { existsSync } from "node:fs";
import { ifExists } from "../../vmm/sys/files.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import type { Edit, Test } from "./guard.ts";

const RUN_LIMIT_SECONDS = 900;

export interface Outcome {
  /** "not run" if no test matched, or an import or a `beforeAll` failed. */
  status: "passed" | "failed" | "not run";
  detail: string;
  /** Of the slowest test that matched. */
  durationMs: number;
}

/** A temporary copy of the checkout, uncommitted work included, in which tests run on edited code. */
export class Copy implements AsyncDisposable {
  private constructor(private readonly dir: string) {}

  static async make(): Promise<Copy> {
    const dir = await Deno.makeTempDir({ prefix: "brood-guards-" });
    // PostgreSQL and the VMs run as other users.
    await Deno.chmod(dir, 0o711);
    for (const name of ["code", "tmp"]) await Deno.mkdir(`${dir}/${name}`, { mode: 0o755 });
    const cwd = packageFile("");
    const listing = await run(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd });
    const files = listing.split("\0").filter((file) => file && existsSync(packageFile(file)));
    await run(["cp", "--parents", "--target-directory", `${dir}/code`, ...files], { cwd });
    await Deno.symlink(packageFile("node_modules"), `${dir}/code/node_modules`);
    return new Copy(dir);
  }

  /** The edits last for this run only. */
  async runTest(test: Test, edits: Edit[] = [], timeoutMs?: number): Promise<Outcome> {
    using undo = new DisposableStack();
    for (const { file, text, replacement } of edits) {
      const path = `${this.dir}/code/${file}`;
      const source = Deno.readTextFileSync(path);
      const parts = source.split(text);
      if (parts.length !== 2) return { status: "not run", detail: `${file} has changed`, durationMs: 0 };
      undo.defer(() => Deno.writeTextFileSync(path, source));
      Deno.writeTextFileSync(path, parts.join(replacement));
    }
    return await this.#vitest(test, timeoutMs);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return Deno.remove(this.dir, { recursive: true });
  }

  async #vitest({ file, nameParts }: Test, timeoutMs?: number): Promise<Outcome> {
    const reportPath = `${this.dir}/report.json`;
    await ifExists(Deno.remove(reportPath));
    const command = [
      ...["timeout", "--foreground", "--signal=KILL", `${RUN_LIMIT_SECONDS}`, "test/isolate", "deno", "task", "vitest"],
      ...[file, "-t", nameParts.map(RegExp.escape).join(".*"), "--bail=1"],
      ...["--reporter=json", `--outputFile=${reportPath}`, ...timeoutMs ? [`--testTimeout=${timeoutMs}`] : []],
    ];
    // With a TMPDIR of its own, edited code makes no seed that other runs would use, and leaves no file behind.
    const printed = await run(command, { cwd: `${this.dir}/code`, env: { TMPDIR: `${this.dir}/tmp` } }).catch(String);

    const [suite] = JSON.parse(await ifExists(Deno.readTextFile(reportPath)) ?? "{}").testResults ?? [];
    const ran = suite?.assertionResults.filter(({ status }) => status === "passed" || status === "failed") ?? [];
    const failure = ran.find(({ status }) => status === "failed");
    const durationMs = Math.max(0, ...ran.map(({ duration }) => duration));
    if (failure) return { status: "failed", detail: failure.failureMessages[0], durationMs };
    if (ran.length > 0) return { status: "passed", detail: "", durationMs };
    return { status: "not run", detail: suite ? suite.message || "No test matched" : printed, durationMs };
  }
}
