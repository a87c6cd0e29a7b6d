/** Brood's spec against E2B's own descriptions of its API: a client of theirs must be a client of ours. */
import { existsSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import ours from "../../openapi/generated/openapi.json" with { type: "json" };
import { packageFile } from "../../vmm/sys/package-files.ts";

const E2B_SPEC_PATH = packageFile("../shared/reference/e2b-openapi.yml");

/** E2B's cloud administration, whose shapes we do not follow, and the build protocols that v3 replaced. */
const NOT_MIRRORED =
  /^\w+ \/(admin|teams|access-tokens|api-keys|nodes)|^post \/(v2\/)?templates(\/\{templateID\})?$|^post \/templates\/.*\/builds/;

function operationsOf(spec) {
  return new Map(
    Object.entries(spec.paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([method, operation]) => [`${method} ${path}`, operation])
    ),
  );
}

function resolve(spec, part) {
  if (part?.allOf?.length === 1) return resolve(spec, part.allOf[0]);
  return part?.$ref ? resolve(spec, part.$ref.split("/").slice(1).reduce((node, key) => node[key], spec)) : part;
}

const jsonSchemaOf = (spec, body) => resolve(spec, body)?.content?.["application/json"]?.schema;

/** The ways in which a value that fits `sent` might not fit `received`. */
function* mismatches(sent, received, at, isRequest) {
  const [from, to] = [sent, received].map(({ spec, schema }) => resolve(spec, schema));
  const descend = (pick, step) =>
    mismatches({ ...sent, schema: pick(from) }, { ...received, schema: pick(to) }, `${at}${step}`, isRequest);
  const typesOf = ({ type, nullable }) => [type ?? [], nullable ? "null" : []].flat();

  if (from.type && to.type) {
    for (const type of typesOf(from)) if (!typesOf(to).includes(type)) yield `${at} may be ${type}`;
  }
  if (from.type === "null") return;
  for (const value of to.enum ? from.enum ?? ["any text"] : []) {
    if (!to.enum.includes(value)) yield `${at} may be ${value}`;
  }
  for (const name of to.required ?? []) if (!from.required?.includes(name)) yield `${at}.${name} may be absent`;
  for (const name of Object.keys(from.properties ?? {})) {
    if (to.properties?.[name]) yield* descend((schema) => schema.properties[name], `.${name}`);
    else if (isRequest && to.additionalProperties === false) yield `${at}.${name} is refused`;
  }
  if (from.items && to.items) yield* descend((schema) => schema.items, "[]");
}

// E2B's spec is not ours to ship, so this part runs only where a copy lies beside the checkout.
describe.skipIf(!existsSync(E2B_SPEC_PATH))("E2B's spec", () => {
  test("each of its operations is here, takes what it allows and gives what it promises", () => {
    const theirs = parse(readFileSync(E2B_SPEC_PATH, "utf8"));
    const mirrored = [...operationsOf(theirs)].filter(([name]) => !NOT_MIRRORED.test(name));
    const faults = mirrored.flatMap(([name, operation]) => [...operationFaults(theirs, name, operation)]);
    expect(mirrored.length).toBeGreaterThan(40);
    expect(faults).toEqual([]);
  });
});

function* operationFaults(theirs, name, operation) {
  const own = operationsOf(ours).get(name);
  if (!own) return yield `${name} is missing`;
  if (own.tags.includes("unsupported")) return;
  const [mine, yours] = [ours, theirs].map((spec) => (schema) => ({ spec, schema }));

  const ownParameters = (own.parameters ?? []).map((parameter) => resolve(ours, parameter));
  for (const parameter of (operation.parameters ?? []).map((each) => resolve(theirs, each))) {
    const match = ownParameters.find((each) => each.name === parameter.name && each.in === parameter.in);
    if (match) yield* mismatches(yours(parameter.schema), mine(match.schema), `${name} ${parameter.name}`, true);
    else yield `${name} lacks ${parameter.name}`;
  }
  const body = jsonSchemaOf(theirs, operation.requestBody);
  if (body) yield* mismatches(yours(body), mine(jsonSchemaOf(ours, own.requestBody)), `${name} body`, true);

  const successesOf = ({ responses }) => Object.keys(responses).filter((status) => status.startsWith("2"));
  if (`${successesOf(own)}` !== `${successesOf(operation)}`) return yield `${name} answers ${successesOf(own)}`;
  for (const status of successesOf(own)) {
    const promised = jsonSchemaOf(theirs, operation.responses[status]);
    if (promised) {
      yield* mismatches(mine(jsonSchemaOf(ours, own.responses[status])), yours(promised), `${name} ${status}`);
    }
  }
}

test("the comparison notices a dropped field, a changed type and a refused field", () => {
  const side = (schema) => ({ spec: {}, schema });
  const sent = { properties: { a: { type: "string" }, b: {} } };
  const received = { required: ["c"], additionalProperties: false, properties: { a: { type: "integer" } } };
  expect([...mismatches(side(sent), side(received), "x", true)])
    .toEqual(["x.c may be absent", "x.a may be string", "x.b is refused"]);
});
