/** Runs hono-takibi, and makes up for the places where its output would not do what the spec says. */
import { fileURLToPath } from "node:url";

interface Operation {
  security?: unknown;
  requestBody?: { required?: boolean };
  responses: Record<string, unknown>;
}

interface Spec {
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, { maxProperties?: number }> };
}

/** The schemas of query parameters that hold a list. */
const COMMA_SEPARATED = [
  "SandboxStateList",
  "SandboxIdList",
  "TemplateBuildStatusList",
  "TagFilter",
  "EndReasonList",
  "EventTypeList",
  "DeliveryStatusList",
];

/** The source of a module with a zod schema for each schema, and `<operationId>Route` for each operation. */
export async function generateRoutes(specJson: string): Promise<string> {
  const spec = simplified(specJson);
  let source = await runTakibi(spec);

  source = replace(source, /^const (\w+Schema) =/gm, "export const $1 =");
  source = replace(source, /z\.iso\s*\.datetime\(\)/g, "z.iso.datetime({ offset: true })");
  // A value with a default is never absent, and its type should say so.
  source = replace(source, /(\.default\([^()]*\))\s*\.exactOptional\(\)/g, "$1");
  for (const name of COMMA_SEPARATED) {
    source = replace(
      source,
      new RegExp(`(const ${name}Schema =) ([^]*?\\.openapi\\('${name}'\\))`),
      "$1 commaSeparated($2)",
    );
  }
  for (const [name, { maxProperties }] of Object.entries(spec.components.schemas)) {
    if (maxProperties === undefined) continue;
    source = replace(source, new RegExp(`\\.openapi\\('${name}'\\)`), `.refine(...atMostEntries(${maxProperties}))$&`);
  }
  source = source.replace(/^export const \w+Route = createRoute\(\{\n([^]*?)^\}\)/gm, (_route, fields: string) => {
    const [, operationId] = fields.match(/operationId: '(\w+)'/)!;
    const middleware = /body: \{\s*content: \{\s*'application\/json'/.test(fields) ? "checkUrlAndJson" : "checkUrl";
    return `export const ${operationId}Route = createRoute({\n${fields}  middleware: ${middleware},\n})`;
  });
  return `import { atMostEntries, checkUrl, checkUrlAndJson, commaSeparated } from '../request-checks.ts'\n${source}`;
}

function simplified(specJson: string): Spec {
  const spec: Spec = JSON.parse(specJson, (key, value) => key === "description" ? undefined : value);
  for (const operation of Object.values(spec.paths).flatMap((methods) => Object.values(methods))) {
    // Middleware authenticates. Left in, this would widen the route's types.
    delete operation.security;
    // `checkUrlAndJson` turns an absent body into `{}`, which then gets its defaults like any other.
    if (operation.requestBody) operation.requestBody.required = true;
    // Handlers throw their errors, so their return type need only allow success.
    const successes = Object.entries(operation.responses).filter(([status]) => status.startsWith("2"));
    if (successes.length > 0) operation.responses = Object.fromEntries(successes);
  }
  return spec;
}

async function runTakibi(spec: Spec): Promise<string> {
  const dir = await Deno.makeTempDir({ prefix: "brood-routes-" });
  try {
    await Deno.writeTextFile(`${dir}/spec.json`, JSON.stringify(spec));
    const takibi = fileURLToPath(new URL("../node_modules/.bin/hono-takibi", import.meta.url));
    const args = [`${dir}/spec.json`, "-o", `${dir}/routes.ts`];
    const { success, stderr } = await new Deno.Command(takibi, { args }).output();
    if (!success) throw new Error(`hono-takibi failed: ${new TextDecoder().decode(stderr)}`);
    return await Deno.readTextFile(`${dir}/routes.ts`);
  } finally {
    await Deno.remove(dir, { recursive: true });
  }
}

/** Fails if nothing matches, so that a change in the generator's output cannot silently drop a fix. */
function replace(source: string, pattern: RegExp, replacement: string): string {
  const replaced = source.replace(pattern, replacement);
  if (replaced === source) throw new Error(`hono-takibi's output no longer matches ${pattern}`);
  return replaced;
}
