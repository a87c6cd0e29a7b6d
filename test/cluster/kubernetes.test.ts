import { spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { cpSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { SETTINGS } from "../../cli/settings.ts";
import packageJson from "../../package.json" with { type: "json" };
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { scratchDir } from "../remote/bytes.ts";
import { condaProgramPath } from "../support/programs.ts";

const [ETCD, API_SERVER, KUBECTL] = ["etcd", "kube-apiserver", "kubectl"].map(condaProgramPath);
const ADDRESS = "127.0.3.2";

/** As on GKE, a critical pod needs a quota that covers it. */
const critical = { scopeName: "PriorityClass", operator: "In", values: ["system-node-critical"] };
const apiVersion = "apiserver.config.k8s.io/v1";
const ADMISSION = {
  apiVersion,
  kind: "AdmissionConfiguration",
  plugins: [{
    name: "ResourceQuota",
    configuration: {
      apiVersion,
      kind: "ResourceQuotaConfiguration",
      limitedResources: [{ resource: "pods", matchScopes: [critical] }],
    },
  }],
};

function start(program: string, flags: object) {
  const child = spawn(program, Object.entries(flags).map(([name, value]) => `--${name}=${value}`), { stdio: "ignore" });
  const exited = once(child, "exit");
  onTestFinished(async () => void (child.kill("SIGKILL"), await exited));
}

/** A control plane with no kubelet: it validates and admits, and runs nothing. Returns its kubectl. */
async function startControlPlane(dir: string) {
  const [etcd, etcdPeer, token] = [`http://${ADDRESS}:12379`, `http://${ADDRESS}:12380`, crypto.randomUUID()];
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  await Deno.writeTextFile(`${dir}/accounts.key`, privateKey.export({ type: "sec1", format: "pem" }));
  await Deno.writeTextFile(`${dir}/tokens.csv`, `${token},admin,admin,system:masters\n`);
  await Deno.writeTextFile(`${dir}/admission.json`, JSON.stringify(ADMISSION));
  start(ETCD, {
    "data-dir": `${dir}/etcd`,
    "listen-client-urls": etcd,
    "advertise-client-urls": etcd,
    "listen-peer-urls": etcdPeer,
  });
  start(API_SERVER, {
    "etcd-servers": etcd,
    "bind-address": ADDRESS,
    "secure-port": 16443,
    "advertise-address": ADDRESS,
    "endpoint-reconciler-type": "none",
    "service-cluster-ip-range": "192.0.2.0/24",
    "cert-dir": `${dir}/certificates`,
    "token-auth-file": `${dir}/tokens.csv`,
    "service-account-issuer": "https://kubernetes.example",
    "service-account-key-file": `${dir}/accounts.key`,
    "service-account-signing-key-file": `${dir}/accounts.key`,
    "allow-privileged": true,
    "admission-control-config-file": `${dir}/admission.json`,
  });
  const connection = [
    `--server=https://${ADDRESS}:16443`,
    `--certificate-authority=${dir}/certificates/apiserver.crt`,
    `--token=${token}`,
    `--cache-dir=${dir}/kubectl`,
    "--kubeconfig=/dev/null",
  ];
  const kubectl = (...args: string[]) => run([KUBECTL, ...connection, ...args]);
  await vi.waitFor(() => kubectl("get", "--raw=/readyz"), { timeout: 150_000, interval: 1000 });
  return kubectl;
}

test.skipIf(!ETCD || !API_SERVER || !KUBECTL)("a real kube-apiserver accepts the manifests", async () => {
  if (!Deno.env.get("BROOD_TEST_ISOLATED")) throw new Error("Run this under test/isolate");
  const dir = scratchDir();
  const kubectl = await startControlPlane(dir);
  cpSync(packageFile("infra/kubernetes"), `${dir}/manifests`, { recursive: true });
  cpSync(`${dir}/manifests/secrets.env.example`, `${dir}/manifests/secrets.env`);

  await kubectl("apply", "--validate=strict", "--warnings-as-errors", `--kustomize=${dir}/manifests`);

  const get = async (kind, name) => JSON.parse(await kubectl("get", "--namespace=brood", "--output=json", kind, name));
  const { template } = (await get("daemonset", "brood")).spec;
  expect(template.metadata.labels).toMatchObject((await get("service", "brood")).spec.selector);
  expect(template.spec.containers[0].image).toBe(`brood:${packageJson.version}`);
  expect(template.spec.volumes.map(({ name }) => name)).not.toContain("cache");
  const [{ configMapRef }, { secretRef }] = template.spec.containers[0].envFrom;
  const names = [
    ...Object.keys((await get("configmap", configMapRef.name)).data),
    ...Object.keys((await get("secret", secretRef.name)).data),
    ...template.spec.containers[0].env.map(({ name }) => name),
  ];
  expect(names).toEqual(expect.arrayContaining(["DATABASE_URL", "BROOD_DRAIN_ON_STOP", "BROOD_HIDDEN_DOMAINS"]));
  expect(names.filter((name) => !Object.values(SETTINGS).some((setting) => setting.name === name))).toEqual(["POD_IP"]);

  // The pod that the DaemonSet would make also gets past admission.
  await Deno.writeTextFile(
    `${dir}/pod.json`,
    JSON.stringify({ apiVersion: "v1", kind: "Pod", metadata: { name: "brood" }, spec: template.spec }),
  );
  await kubectl("create", "--namespace=brood", "serviceaccount", "default");
  // No controller runs here to count what the quota covers.
  const status = JSON.stringify({ status: { hard: { pods: "5000" }, used: { pods: "0" } } });
  await kubectl(
    "patch",
    "--namespace=brood",
    "quota/critical-pods",
    "--subresource=status",
    "--type=merge",
    "-p",
    status,
  );
  await kubectl("create", "--namespace=brood", `--filename=${dir}/pod.json`);
  // From this priority on, the kubelet evicts no pod.
  expect((await get("pod", "brood")).spec.priority).toBeGreaterThanOrEqual(2e9);
});
