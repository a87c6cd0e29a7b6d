import { spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { cpSync } from "node:fs";
import { dirname } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { SETTINGS } from "../../cli/settings.ts";
import packageJson from "../../package.json" with { type: "json" };
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { condaProgramPath } from "../support/programs.ts";

const [ETCD, API_SERVER, KUBECTL] = ["etcd", "kube-apiserver", "kubectl"].map(condaProgramPath);
const ADDRESS = "127.0.3.2";
const undo = new AsyncDisposableStack();
afterAll(() => undo.disposeAsync());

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
  undo.defer(async () => void (child.kill("SIGKILL"), await exited));
}

/** A control plane with no kubelet: it admits and makes pods, and runs none. Returns its kubectl. */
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
  const cluster = {
    "server": `https://${ADDRESS}:16443`,
    "certificate-authority": `${dir}/certificates/apiserver.crt`,
  };
  const kubeconfig = `${dir}/kubeconfig`;
  await Deno.writeTextFile(
    kubeconfig,
    JSON.stringify({
      "clusters": [{ name: "test", cluster }],
      "users": [{ name: "test", user: { token } }],
      "contexts": [{ name: "test", context: { cluster: "test", user: "test", namespace: "brood" } }],
      "current-context": "test",
    }),
  );
  const kubectl = (...args: string[]) =>
    run([KUBECTL, `--kubeconfig=${kubeconfig}`, `--cache-dir=${dir}/kubectl`, ...args]);
  await vi.waitFor(() => kubectl("get", "--raw=/readyz"), { timeout: 150_000, interval: 1000 });
  start(`${dirname(API_SERVER)}/kube-controller-manager`, {
    kubeconfig,
    "controllers": "daemonset,resourcequota,serviceaccount",
    "leader-elect": false,
    "secure-port": 0,
  });
  return kubectl;
}

describe.skipIf(!ETCD || !API_SERVER || !KUBECTL)("on a real control plane", () => {
  let dir, kubectl;
  const get = async (...what) => JSON.parse(await kubectl("get", "--output=json", ...what));
  const patiently = (check) => vi.waitFor(check, { timeout: 60_000, interval: 1000 });

  async function create(object) {
    await Deno.writeTextFile(`${dir}/object.json`, JSON.stringify({ apiVersion: "v1", ...object }));
    await kubectl("create", `--filename=${dir}/object.json`);
  }

  beforeAll(async () => {
    if (!Deno.env.get("BROOD_TEST_ISOLATED")) throw new Error("Run this under test/isolate");
    dir = undo.adopt(await Deno.makeTempDir(), (dir) => Deno.remove(dir, { recursive: true }));
    kubectl = await startControlPlane(dir);
    cpSync(packageFile("infra/kubernetes"), `${dir}/manifests`, { recursive: true });
    cpSync(`${dir}/manifests/secrets.env.example`, `${dir}/manifests/secrets.env`);
    await kubectl("apply", "--validate=strict", "--warnings-as-errors", `--kustomize=${dir}/manifests`);

    const labels = { "brood/kvm": "true", "kubernetes.io/arch": "amd64" };
    await create({ kind: "Node", metadata: { name: "host", labels } });
    await create({ kind: "Node", metadata: { name: "other" } });
    // What a kubelet and the scheduler would do.
    await kubectl("taint", "node", "host", "node.kubernetes.io/not-ready-");
    const name = await patiently(async () => (await get("pods")).items[0].metadata.name);
    await create({ kind: "Binding", metadata: { name }, target: { kind: "Node", name: "host" } });
  });

  test("the pod runs this release from its image alone, with settings that exist", async () => {
    const { items: [{ metadata, spec: { containers: [container], volumes } }] } = await get("pods");
    expect(metadata.labels).toMatchObject((await get("service", "brood")).spec.selector);
    expect(container.image).toBe(`brood:${packageJson.version}`);
    expect(volumes.map(({ name }) => name)).not.toContain("cache");
    const [{ configMapRef }, { secretRef }] = container.envFrom;
    const names = [
      ...Object.keys((await get("configmap", configMapRef.name)).data),
      ...Object.keys((await get("secret", secretRef.name)).data),
      ...container.env.map(({ name }) => name),
    ];
    expect(names).toEqual(expect.arrayContaining(["DATABASE_URL", "BROOD_DRAIN_ON_STOP", "BROOD_HIDDEN_DOMAINS"]));
    expect(names.filter((name) => !Object.values(SETTINGS).some((setting) => setting.name === name))).toEqual([
      "POD_IP",
    ]);
  });

  test("the pod is marked for the kubelet and Karpenter to leave alone", async () => {
    const { items: [{ metadata, spec }] } = await get("pods");
    // From this priority on, the kubelet evicts no pod.
    expect(spec.priority).toBeGreaterThanOrEqual(2e9);
    expect(metadata.annotations).toMatchObject({ "karpenter.sh/do-not-disrupt": "true" });
  });

  test("a drain warns until the pod has been told to leave, and that gets time to move its sandboxes", async () => {
    const drain = (host, ...flags) => kubectl("drain", host, "--ignore-daemonsets", "--warnings-as-errors", ...flags);
    // A new policy takes a moment to come into force.
    await patiently(() => expect(drain("host", "--dry-run=server")).rejects.toThrow());
    await expect(drain("host")).rejects.toThrow("kubectl label node HOST brood/kvm-");
    expect((await get("pods")).items[0].metadata).not.toHaveProperty("deletionTimestamp");
    await drain("other");
    await kubectl("uncordon", "host", "--warnings-as-errors");

    await kubectl("label", "node", "host", "brood/kvm-");
    await patiently(async () =>
      expect((await get("pods")).items).toMatchObject([{ metadata: { deletionGracePeriodSeconds: 1800 } }])
    );
    const wait = (timeout) =>
      kubectl("wait", "--for=delete", `--timeout=${timeout}`, "pod", "--field-selector=spec.nodeName=host");
    await expect(wait("1s")).rejects.toThrow("timed out");
    await kubectl("delete", "pods", "--all", "--force");
    await wait("1m");
    await drain("host");
  });
});
