import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { areServicesReachable } from "../../cli/network-settings.ts";
import { readSettings } from "../../cli/read-settings.ts";
import { withSettingsTable } from "../../cli/settings-table.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { scratchDir } from "./scratch.ts";

const read = (env, flags) => readSettings({ env, flags, warn: (message) => expect.unreachable(message) });

function fileWith(text) {
  const path = `${scratchDir()}/file`;
  Deno.writeTextFileSync(path, text);
  return path;
}

test("the table in the manual is current (npm run generate renews it)", () => {
  const page = readFileSync(packageFile("docs/settings.md"), "utf8");
  expect(page).toContain("| `BROOD_LISTEN` | `127.0.0.1:8080` |");
  expect(page).toBe(withSettingsTable(page));
});

test("with nothing set, or only empty values, the defaults hold", async () => {
  expect(await read({ BROOD_LISTEN: "", BROOD_API_KEY: " " })).toMatchObject({
    listen: { hostname: "127.0.0.1", port: 8080 },
    apiKey: undefined,
    diskReserveBytes: 2 ** 30,
    queueWaitMs: 30_000,
    readyPool: {},
  });
});

test("a flag wins over the environment, and the environment over a file saved on Windows", async () => {
  const BROOD_ENV_FILE = fileWith(
    `\ufeffBROOD_SPARE_VMS=1\r\nBROOD_QUEUE_LENGTH=1\r\nexport BROOD_DISK_IOPS="1" \r\n\r\n`,
  );
  expect(await read({ BROOD_ENV_FILE, BROOD_SPARE_VMS: "2", BROOD_QUEUE_LENGTH: "2" }, { BROOD_SPARE_VMS: "3" }))
    .toMatchObject({ spareVms: 3, queueLength: 2, diskOperationsPerSecond: 1 });
});

test("a secret can come from a file", async () => {
  expect(await read({ BROOD_API_KEY_FILE: fileWith("\ufeffe2b_1f \r\n") })).toMatchObject({ apiKey: "e2b_1f" });
  await expect(read({ BROOD_API_KEY_FILE: "/absent" })).rejects.toThrow("BROOD_API_KEY_FILE: Cannot read /absent");
});

test.each([
  [{ BROOD_LISTEN: "9000" }, { listen: { hostname: "127.0.0.1", port: 9000 } }],
  [{ BROOD_LISTEN: ":9000" }, { listen: { hostname: "0.0.0.0", port: 9000 } }],
  [{ BROOD_LISTEN: "\"[::1]:0\"\r" }, { listen: { hostname: "::1", port: 0 } }],
  [{ BROOD_HYPERVISOR: "QEMU" }, { hypervisor: "qemu" }],
  [{ BROOD_DATA_DIR: "data/" }, { dataDir: `${Deno.cwd()}/data` }],
  [{ BROOD_READY_POOL: "base = 4, app:v1=2," }, { readyPool: { "base": 4, "app:v1": 2 } }],
  [{ BROOD_DISK_RATE: "200 MB/s" }, { diskBytesPerSecond: 200 * 2 ** 20 }],
])("%j is understood", async (env, settings) => expect(await read(env)).toMatchObject(settings));

test.each([
  ["BROOD_LISTEN", "http://127.0.0.1:8080"],
  ["BROOD_LISTEN", "127.0.0.1"],
  ["BROOD_LISTEN", "127.0.0.256:80"],
  ["BROOD_LISTEN", "70000"],
  ["BROOD_HYPERVISOR", "kvm"],
  ["BROOD_DISK_RESERVE", "1024"],
  ["BROOD_QUEUE_WAIT", "30"],
  ["BROOD_QUEUE_LENGTH", "1,024"],
  ["BROOD_MEMORY_OVERCOMMIT", "1,5"],
  ["BROOD_MEMORY_OVERCOMMIT", "0"],
  ["BROOD_READY_POOL", "4"],
  ["BROOD_SANDBOX_CIDR", "198.19.0.0"],
  ["BROOD_DOMAIN", "*.sandboxes.example"],
])("%s=%s is refused", async (name, value) => {
  await expect(read({ [name]: value })).rejects.toThrow(`${name}: "${value}" is not`);
});

test("all faults are reported together, each by where it was given, and none shows a secret", async () => {
  const env = {
    BROOD_ENV_FILE: fileWith("BROOD_SPARE_VMS=many"),
    DATABASE_URL: "mysql://me:hunter2@db",
    BROOD_API_KEY: "hunter2 x",
  };
  const { message } = await read(env, { BROOD_LISTEN: "here" }).catch((error) => error);
  expect(message).toMatch(/^--listen: .*\nBROOD_API_KEY: .*\nDATABASE_URL: .*\nBROOD_SPARE_VMS in \/.*"many"/);
  expect(message).not.toContain("hunter2");
});

test.each([
  ["BROOD_LISTN", "BROOD_LISTEN"],
  ["BROOD_DATADIR", "BROOD_DATA_DIR"],
  ["brood_api_key", "BROOD_API_KEY"],
  ["BROD_HYPERVISOR", "BROOD_HYPERVISOR"],
  ["BROOD_DATABASE_URL", "DATABASE_URL"],
])("%s is taken for a slip of %s", async (typed, meant) => {
  await expect(read({ [typed]: "x" })).rejects.toThrow(`${typed} is not a setting. Did you mean ${meant}?`);
});

test("another unknown name draws a warning, and other programs' names draw nothing", async () => {
  const warnings = [];
  const env = {
    BROOD_TURBO: "1",
    BROOD_PORT: "tcp://192.0.2.1:80",
    BROOD_SERVICE_HOST: "x",
    LOG_LEVEL: "x",
    DOMAIN: "x",
  };
  await readSettings({ env, warn: (message) => warnings.push(message) });
  expect(warnings).toEqual(["BROOD_TURBO is not a setting, and has no effect."]);
});

test.each([
  [undefined, "", false],
  ["10.96.0.1", "", false],
  ["34.118.224.1", "", false],
  ["203.0.113.1", "", true],
  ["203.0.113.1", "203.0.113.0/24", false],
])("with Kubernetes' API at %s and %j denied, sandboxes reach its Services: %s", async (address, denied, reaches) => {
  const settings = await readSettings({ env: { BROOD_DENIED_RANGES: denied }, warn() {} });
  expect(areServicesReachable(address, settings)).toBe(reaches);
});
