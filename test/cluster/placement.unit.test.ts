import { expect, test } from "vitest";
import { book, rankNodes } from "../../api/cluster/placement.ts";

const origin = {
  hypervisor: { name: "firecracker", version: "1.16.1", accelerator: "kvm" },
  cpu: "A",
  hostKernel: "6",
};
const shape = { vcpus: 1, memoryMiB: 512 };

function node(id, { usedPercent = 0, isLive = true, isDrained = false, ...report } = {}) {
  const [capacity, used] = [100, usedPercent].map((share) => ({ vcpus: 10 * share, memoryMiB: 512 * share }));
  return { id, isLive, isDrained, report: { origin, isServing: true, capacity, used, warmSnapshotIds: [], ...report } };
}

const ranked = (nodes, demand = {}) => rankNodes(nodes, { shape, origin, ...demand }, "near").map(({ id }) => id);

test("free capacity comes first, then cached layers, then the node that was asked", () => {
  const nodes = [
    node("full", { usedPercent: 100, warmSnapshotIds: ["s"] }),
    node("busy", { usedPercent: 60, warmSnapshotIds: ["s"] }),
    node("idle"),
    node("near", { usedPercent: 10 }),
    node("holder", { usedPercent: 20 }),
    node("warm", { usedPercent: 15, warmSnapshotIds: ["s"] }),
  ];
  expect(ranked(nodes, { snapshotId: "s", holderId: "holder" })).toEqual([
    "warm",
    "holder",
    "near",
    "idle",
    "busy",
    "full",
  ]);
});

test("a snapshot that is not yet uploaded is started where it is", () => {
  const nodes = [node("near"), node("holder", { usedPercent: 90 })];
  expect(ranked(nodes, { holderId: "holder", isOnlyOnHolder: true })).toEqual(["holder", "near"]);
});

test("a node that is out of disk or memory counts as full", () => {
  expect(ranked([node("near", { isExhausted: true }), node("busy", { usedPercent: 99 })])).toEqual(["busy", "near"]);
});

test("nodes that are down, drained or stopping get nothing", () => {
  expect(ranked([node("a", { isLive: false }), node("b", { isDrained: true }), node("c", { isServing: false })]))
    .toEqual([]);
});

test("saved memory goes only to a like hypervisor and CPU, and a bare disk anywhere", () => {
  const running = (id, change) => node(id, { origin: { ...origin, hypervisor: { ...origin.hypervisor, ...change } } });
  const nodes = [
    node("other CPU", { origin: { ...origin, cpu: "B" } }),
    running("qemu", { name: "qemu" }),
    running("emulated", { accelerator: "tcg" }),
    running("older", { version: "1.9.0" }),
    running("newer", { version: "1.17.0" }),
  ];
  expect(ranked(nodes)).toEqual(["newer"]);
  expect(ranked(nodes, { origin: undefined })).toHaveLength(nodes.length);
});

test("a burst spreads over the nodes before any has reported again", () => {
  const nodes = [node("near"), node("b"), node("c")];
  for (let i = 0; i < 150; i++) book(rankNodes(nodes, { shape }, "near")[0], shape);
  expect(nodes.map(({ report }) => report.used.vcpus)).toEqual([50, 50, 50]);
});
