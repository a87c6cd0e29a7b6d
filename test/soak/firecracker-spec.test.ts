/** Firecracker's specification is not ours to ship, so this runs only where a copy lies beside the checkout. */
import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { recordRequests } from "../firecracker/mock-firecracker.ts";

const SPEC_PATH = [packageFile("../shared/reference/firecracker-v1.16.1.yaml")].find(existsSync);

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
