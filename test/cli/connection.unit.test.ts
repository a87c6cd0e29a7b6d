import { expect, test } from "vitest";
import { findConnection } from "../../cli/connection.ts";
import { scratchDir } from "./scratch.ts";

const LOCAL = "http://127.0.0.1:8080";

function machine() {
  const dir = scratchDir();
  Deno.mkdirSync(`${dir}/brood`);
  Deno.writeTextFileSync(
    `${dir}/client.env`,
    `E2B_API_URL=${LOCAL}\nE2B_SANDBOX_URL=${LOCAL}\nE2B_API_KEY=e2b_local\n`,
  );
  Deno.writeTextFileSync(
    `${dir}/brood/client.env`,
    "export E2B_API_URL=https://saved.example\nexport E2B_API_KEY=e2b_saved\n",
  );
  return dir;
}

test("the environment comes before the saved login, and --data-dir before both", async () => {
  const dir = machine();
  const saved = { XDG_CONFIG_HOME: dir };
  const exported = { ...saved, E2B_API_URL: "https://env.example/ ", E2B_API_KEY: "e2b_env\r" };
  expect(await findConnection(saved)).toMatchObject({ apiUrl: "https://saved.example", apiKey: "e2b_saved" });
  expect(await findConnection(exported)).toMatchObject({ apiUrl: "https://env.example", apiKey: "e2b_env" });
  expect(await findConnection(exported, dir)).toMatchObject({ apiUrl: LOCAL, sandboxUrl: LOCAL, apiKey: "e2b_local" });
});

test("a key meant for E2B's cloud is not sent to the local server", async () => {
  expect(await findConnection({ BROOD_DATA_DIR: machine(), E2B_API_KEY: "e2b_cloud" })).toMatchObject({
    apiKey: "e2b_local",
  });
});

test("a stored key goes to its own server and to no other", async () => {
  const env = { BROOD_DATA_DIR: machine() };
  expect(await findConnection({ ...env, E2B_API_URL: `${LOCAL}/` })).toMatchObject({ apiKey: "e2b_local" });
  await expect(findConnection({ ...env, E2B_API_URL: "https://other.example" }))
    .rejects.toThrow("There is no API key for https://other.example");
});

test.each(["localhost:8080", "ftp://a.example", "https://me:hunter2@a.example"])(
  "the URL %s is refused",
  async (url) => {
    await expect(findConnection({ E2B_API_URL: url, E2B_API_KEY: "k" })).rejects.toThrow(
      "starts with http:// or https://",
    );
  },
);
