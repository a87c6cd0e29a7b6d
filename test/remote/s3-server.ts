import { CreateBucketCommand, S3Client } from "@aws-sdk/client-s3";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { ObjectStore } from "../../vmm/remote/object-store.ts";
import { withRetries } from "../../vmm/sys/retry.ts";
import { condaProgramPath } from "../support/programs.ts";

export const WEED = condaProgramPath("weed");

const PORT = 18333;

/** SeaweedFS with one empty bucket, bound to `address` alone. `enter` is a command that enters its namespace. */
export async function startS3Server(address: string, enter: string[] = [], moreFlags = {}) {
  if (!Deno.env.get("BROOD_TEST_ISOLATED")) throw new Error("Run this under test/isolate");
  const dir = await Deno.makeTempDir({ prefix: "brood-s3-" });
  const credentials = { accessKeyId: "brood-test", secretAccessKey: crypto.randomUUID() };
  const keys = { accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey };
  const identities = [{ name: "brood", credentials: [keys], actions: ["Admin", "Read", "Write", "List"] }];
  await Deno.writeTextFile(`${dir}/s3.json`, JSON.stringify({ identities }));
  const flags = {
    "dir": "/tmp",
    "ip": address,
    "ip.bind": address,
    "master.telemetry": false,
    "master.peers": "none",
    "master.port": PORT + 1,
    "master.volumeSizeLimitMB": 4096,
    "volume.port": PORT + 2,
    "volume.max": 32,
    "filer.port": PORT + 3,
    "s3": true,
    "s3.port": PORT,
    "s3.port.iceberg": 0,
    "s3.config": "/tmp/s3.json",
    ...moreFlags,
  };
  // It puts sockets with fixed names in /tmp, so it gets one of its own.
  const withOwnTmp = ["unshare", "--mount", "sh", "-c", "mount --bind \"$0\" /tmp && exec \"$@\"", dir];
  const serverFlags = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
  const [program, ...args] = [...enter, ...withOwnTmp, WEED, "server", ...serverFlags];
  const log = openSync(`${dir}/log`, "w");
  // By default it makes seven volumes before the first write, which takes 15 seconds.
  const env = { PATH: Deno.env.get("PATH"), WEED_MASTER_VOLUME_GROWTH_COPY_1: "1" };
  const child = spawn(program, args, { cwd: dir, env, stdio: ["ignore", log, log] });
  const exited = once(child, "exit");

  const options = {
    endpoint: `http://${address}:${PORT}`,
    region: "us-east-1",
    bucket: "brood",
    prefix: "",
    ...credentials,
  };
  const client = new S3Client({ ...options, credentials, forcePathStyle: true, defaultsMode: "standard" });
  const create = (abortSignal) =>
    client.send(new CreateBucketCommand({ Bucket: options.bucket }), { abortSignal }).catch((error) => {
      if (!error.name.startsWith("BucketAlready")) throw error;
    });
  await withRetries("create the bucket", { totalMs: 120_000, attemptMs: 10_000 }, create);
  const store = new ObjectStore(options);
  // It takes writes only once its volume server has joined.
  await store.put("ready", [new Uint8Array(4096)]);

  return {
    options,
    client,
    store,
    /** Connections are still accepted, but nothing is answered. */
    hang: () => Deno.kill(child.pid, "SIGSTOP"),
    recover: () => Deno.kill(child.pid, "SIGCONT"),
    async [Symbol.asyncDispose]() {
      store.close();
      client.destroy();
      child.kill("SIGKILL");
      await exited;
      await Deno.remove(dir, { recursive: true });
    },
  };
}
