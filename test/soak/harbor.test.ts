/** Harbor, unchanged, on three tasks. The image with systemd is the `docker` template's disk. */
import { Template } from "e2b";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { afterAll, expect, test } from "vitest";
import { harborEnvironment } from "../../infra/setup/test-programs.ts";
import { Cache } from "../../vmm/assets/cache.ts";
import { launch } from "../cli/brood.ts";
import { scratchDir } from "../cli/scratch.ts";
import { PATIENT } from "../support/guest.ts";
import { busyboxEntries, hostProgram, imageOf, layerOf } from "../support/image-fixtures.ts";
import { CACHE_DIR } from "../support/programs.ts";
import { startRegistry } from "../support/registry.ts";
import { useServer } from "../support/server.ts";

const python = `${new Cache(CACHE_DIR).pathOf(harborEnvironment())}/bin/python`;
const registry = await startRegistry();
const server = useServer({ BROOD_PRIVATE_REGISTRIES: registry.url, BROOD_REGISTRY_MIRRORS: registry.url });
afterAll(() => registry.stop());

const TASKS = {
  "sum": {
    dockerfile: "FROM small:1\nWORKDIR /app\nCOPY numbers .\n",
    solution: "awk '{ sum += $1 } END { print sum }' numbers >answer",
    check: "[ $(cat /app/answer) = 6 ]",
  },
  "variables": {
    dockerfile: "FROM small:1\nENV TOOLS=/opt/tools\nENV PATH=$TOOLS:$PATH\nRUN mkdir -p $TOOLS\n",
    solution: "printf '#!/bin/sh\\necho works\\n' >$TOOLS/mine; chmod +x $TOOLS/mine",
    check: "[ $(mine) = works ]",
  },
  "service": {
    dockerfile: "FROM with-systemd:1\nUSER root\nCOPY site.service /etc/systemd/system/\n",
    solution: "systemctl start site",
    check: "curl --fail --retry 60 --retry-all-errors --retry-delay 1 localhost:8000/ && systemctl is-active site",
  },
};

function writeTasks(dir) {
  for (const [name, { dockerfile, solution, check }] of Object.entries(TASKS)) {
    const files = {
      "task.toml": "schema_version = \"1.4\"\n[environment]\nbuild_timeout_sec = 900.0\ncpus = 1\nmemory_mb = 512\n",
      "instruction.md": `Solve ${name}.`,
      "environment/Dockerfile": dockerfile,
      "environment/numbers": "1\n2\n3\n",
      "environment/site.service": "[Service]\nExecStart=python3 -m http.server 8000\n",
      "solution/solve.sh": `#!/bin/bash\n${solution}\n`,
      "tests/test.sh": `#!/bin/bash\nif ${check}; then score=1; fi\necho \${score:-0} >/logs/verifier/reward.txt\n`,
    };
    for (const [path, text] of Object.entries(files)) {
      Deno.mkdirSync(dirname(`${dir}/${name}/${path}`), { recursive: true });
      Deno.writeTextFileSync(`${dir}/${name}/${path}`, text);
    }
  }
}

async function pushImages() {
  const programs = ["/bin/bash", "/bin/tar", "/usr/bin/install"].flatMap(hostProgram);
  await registry.push("library/small:1", imageOf([layerOf(busyboxEntries()), layerOf(programs)]));
  const withoutDocker = Template().fromTemplate("docker")
    .runCmd("systemctl mask --now docker docker.socket containerd", { user: "root" });
  await Template.build(withoutDocker, "with-systemd", { cpuCount: 1, memoryMB: 512, ...PATIENT });
  await server.expect(200, "POST", "/templates/with-systemd/push", {
    image: `${registry.host}/library/with-systemd:1`,
  });
}

test.skipIf(!existsSync(python))("the oracle scores 1.0 on each task, two at a time", async () => {
  const cwd = scratchDir();
  writeTasks(`${cwd}/tasks`);
  await pushImages();
  const env = { ...server.env, HOME: cwd, HARBOR_TELEMETRY: "0", LITELLM_LOCAL_MODEL_COST_MAP: "True" };
  const args = "run -a oracle -e e2b -p tasks -n 2 --job-name job".split(" ");
  const harbor = launch([python, "-c", "from harbor.cli.main import app; app()", ...args], { cwd, env, input: "" });
  const { code, stdout, stderr } = await harbor.ended;
  expect(code, stdout + stderr).toBe(0);

  const trials = [...Deno.readDirSync(`${cwd}/jobs/job`)].filter(({ isDirectory }) => isDirectory)
    .map(({ name }) => JSON.parse(Deno.readTextFileSync(`${cwd}/jobs/job/${name}/result.json`)));
  const scores = trials.map((trial) => [trial.task_name, trial.exception_info ?? trial.verifier_result.rewards.reward]);
  expect(Object.fromEntries(scores)).toEqual({ sum: 1, variables: 1, service: 1 });
  expect(await server.expect(200, "GET", "/v2/sandboxes")).toEqual([]);
}, 1_200_000);
