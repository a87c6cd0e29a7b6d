import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { condaProgramPath } from "../support/programs.ts";

const compose = condaProgramPath("docker-compose");
const file = packageFile("infra/docker/compose.yaml");
const config = (env) => run([compose!, "--file", file, "--env-file=/dev/null", "config", "--format=json"], { env });

test.skipIf(!compose)("Compose accepts the file, and keeps the database private", async () => {
  const { brood, postgres } = JSON.parse(await config({ BROOD_API_KEY: "key", POSTGRES_PASSWORD: "secret" })).services;
  expect(existsSync(`${brood.build.context}/${brood.build.dockerfile}`)).toBe(true);
  expect(brood.environment.DATABASE_URL).toBe("postgres://brood:secret@postgres/brood");
  expect(postgres.ports).toBeUndefined();
});

test.skipIf(!compose)("there is no default password", async () => {
  await expect(config({ BROOD_API_KEY: "key", POSTGRES_PASSWORD: "" })).rejects.toThrow("POSTGRES_PASSWORD");
});
