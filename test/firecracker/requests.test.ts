import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { guestFiles, mockJail, openDriver, SHAPE } from "./mock-firecracker.ts";

const SPEC_NAME = "shared/reference/firecracker-v1.16.1.yaml";
const SPEC_PATH = [`../../../${SPEC_NAME}`, `../../../../${SPEC_NAME}`]
  .map((path) => new URL(path, import.meta.url)).find(existsSync);

/** Every request of two VMs' lives: one booted, one restored and adopted. */
async function recordRequests(version) {
  const [driver, files, booted, restored] = [
    await openDriver(version),
    await guestFiles(),
    await mockJail(),
    await mockJail(),
  ];
  await (await driver.spawn(booted.jail, SHAPE, version, "boot")).boot(files.drives, files.boot);
  await (await driver.spawn(restored.jail, SHAPE, version, "restore")).restore(files.drives, files.snapshot);
  const vm = await driver.adopt(restored.jail, SHAPE, version);
  await vm.freeze();
  await vm.capture();
  await vm.thaw();
  return [...booted.requests, ...restored.requests];
}

describe.skipIf(!SPEC_PATH)("Firecracker's own specification", () => {
  const spec = SPEC_PATH && parse(Deno.readTextFileSync(SPEC_PATH));

  /** As strict as Firecracker, which refuses unknown fields. */
  function violations(value, schema, at): string[] {
    if (schema.$ref) return violations(value, spec.definitions[schema.$ref.split("/").at(-1)], at);
    if (schema.properties) {
      return [
        ...(schema.required ?? []).filter((name) => !(name in value)).map((name) => `${at}.${name} is missing`),
        ...Object.entries(value).flatMap(([name, field]) =>
          schema.properties[name]
            ? violations(field, schema.properties[name], `${at}.${name}`)
            : `${at}.${name} is unknown`
        ),
      ];
    }
    const fits = (schema.type === "integer" ? Number.isInteger(value) : schema.type === typeof value)
      && (schema.enum?.includes(value) ?? true) && !(value < schema.minimum) && !(value > schema.maximum);
    return fits ? [] : [`${at} is invalid`];
  }

  function violationsOf({ method, path, body }) {
    const route = Object.keys(spec.paths).find((route) => new RegExp(`^${route.replace(/{.*}/, "[^/]+")}$`).test(path));
    const operation = spec.paths[route]?.[method.toLowerCase()];
    if (!operation) return [`${method} ${path} is unknown`];
    const id = operation.parameters?.find((parameter) => parameter.in === "path")?.name;
    if (id && body[id] !== path.split("/").at(-1)) return [`${path} names another ${id}`];
    const schema = operation.parameters?.find((parameter) => parameter.in === "body")?.schema;
    return schema ? violations(body, schema, path) : body ? [`${path} takes no body`] : [];
  }

  test("allows every request that the driver makes", async () => {
    const requests = await recordRequests("1.16.1");
    expect(new Set(requests.map(({ method, path }) => `${method} ${path}`)).size).toBe(14);
    expect(requests.flatMap(violationsOf)).toEqual([]);
  });

  test("is checked strictly", () => {
    const body = { snapshot_type: "Partial", snapshot_path: 1, sync_snapshot_files: false };
    expect(violationsOf({ method: "PUT", path: "/snapshot/create", body })).toHaveLength(4);
  });
});

test.for([
  ["1.13.1", false, false],
  ["1.14.0", true, false],
  ["1.16.1", true, true],
  ["2.0.0", true, true],
])("Firecracker %s is sent only what it knows", async ([version, reportsFreePages, limitsConsole]) => {
  const requests = await recordRequests(version);
  expect("free_page_reporting" in requests.find(({ path }) => path === "/balloon").body).toBe(reportsFreePages);
  expect(requests.some(({ path }) => path === "/serial")).toBe(limitsConsole);
});

test("dirty pages are tracked and rate limits set, after a boot and after a restore", async () => {
  const requests = await recordRequests("1.16.1");
  const bodies = (pattern) => requests.filter(({ path }) => pattern.test(path)).map(({ body }) => body);
  const twice = (body) => [body, body];
  expect(bodies(/machine-config|load/)).toMatchObject(twice({ track_dirty_pages: true }));
  expect(bodies(/drives.root/)).toMatchObject(
    twice({ rate_limiter: { bandwidth: { size: 1e6 }, ops: { size: 100 } } }),
  );
  expect(bodies(/network/)).toMatchObject(twice({ tx_rate_limiter: { bandwidth: { size: 0 } } }));
});
