/** Writes openapi/generated/ from openapi.yaml. With a directory as its argument, writes there instead. */
import openapiTS, { astToString, type OpenAPI3 } from "openapi-typescript";
import { parse } from "yaml";
import { generateRoutes } from "./generate-routes.ts";

const BANNER = "// Generated from openapi/openapi.yaml by `npm run generate`. Do not edit.\n";

if (import.meta.main) {
  const outputDir = Deno.args[0] ?? `${import.meta.dirname}/generated`;
  const yaml = await Deno.readTextFile(`${import.meta.dirname}/openapi.yaml`);
  // Through JSON, so that each YAML alias becomes a copy of its own.
  const json = JSON.stringify(parse(yaml, { merge: true, maxAliasCount: -1 }), null, 2);
  const types = await openapiTS(JSON.parse(json) as OpenAPI3, { defaultNonNullable: false });

  await Deno.writeTextFile(`${outputDir}/openapi.json`, `${json}\n`);
  await Deno.writeTextFile(`${outputDir}/types.ts`, BANNER + astToString(types));
  await Deno.writeTextFile(`${outputDir}/routes.ts`, BANNER + await generateRoutes(json));
}
