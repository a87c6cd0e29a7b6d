import { expect, test } from "vitest";
import ours from "../../openapi/generated/openapi.json" with { type: "json" };
import { run } from "../../vmm/sys/run.ts";
import { pythonPath } from "../support/programs.ts";

/** Python's SDK fails on a missing field that its own spec requires, whether or not it uses the field. */
test.each(["newest-sdk", "old-sdk"])("we always send what Python's %s requires", async (environment) => {
  const script = `
import inspect, json, re
from e2b.api.client import models
print(json.dumps({name: re.findall(r'd\\.pop\\("(\\w+)"\\)', inspect.getsource(model.from_dict))
                  for name, model in vars(models).items() if hasattr(model, "from_dict")}))`;
  const required = JSON.parse(await run([pythonPath(environment), "-c", script]));
  const shared = Object.entries(ours.components.schemas).filter(([name]) =>
    name in required && !name.startsWith("Node")
  );
  expect(required.ListedSandbox).toContain("clientID");
  expect(
    shared.flatMap(([name, schema]) =>
      required[name].filter((field) => !schema.required?.includes(field)).map((field) => `${name}.${field}`)
    ),
  ).toEqual([]);
});
