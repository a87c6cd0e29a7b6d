/** Writes openapi/generated/ from openapi.yaml. */
import * as esbuild from "esbuild";
import openapiTS, { astToString, type OpenAPI3 } from "openapi-typescript";
import { parse } from "yaml";
import { generateRoutes } from "./generate-routes.ts";

const BANNER = "// Generated from openapi/openapi.yaml by `npm run generate`. Do not edit.\n";

if (import.meta.main) {
  const outputDir = `${import.meta.dirname}/generated`;
  const yaml = await Deno.readTextFile(`${import.meta.dirname}/openapi.yaml`);
  // Through JSON, so that each YAML alias becomes a copy of its own.
  const json = JSON.stringify(parse(yaml, { merge: true, maxAliasCount: -1 }), null, 2);
  const types = await openapiTS(JSON.parse(json) as OpenAPI3, { defaultNonNullable: false });

  await Deno.writeTextFile(`${outputDir}/openapi.json`, `${json}\n`);
  await Deno.writeTextFile(`${outputDir}/types.ts`, BANNER + astToString(types));
  await Deno.writeTextFile(`${outputDir}/routes.ts`, BANNER + await generateRoutes(json));

  // What the npm package exports, since neither Node nor Deno runs TypeScript under node_modules.
  const client = await esbuild.transform(await Deno.readTextFile(`${import.meta.dirname}/client.ts`), { loader: "ts" });
  await Deno.writeTextFile(`${outputDir}/client.js`, BANNER.replace("openapi.yaml", "client.ts") + client.code);
  await esbuild.stop();
}
