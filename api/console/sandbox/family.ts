/** Lays a family out as a tree that grows to the right. */
import { type HierarchyPointNode, stratify, tree } from "d3-hierarchy";
import type { Schemas } from "../../../openapi/client.ts";

export const [NODE_WIDTH_PX, NODE_HEIGHT_PX] = [216, 46];
const [COLUMN_PX, ROW_PX] = [NODE_WIDTH_PX + 56, NODE_HEIGHT_PX + 10];

/** A sandbox or a snapshot. The root is neither if the first sandbox is no longer on record. */
export interface Member {
  id: string;
  parentId?: string;
  sandbox?: Schemas["ListedSandbox"];
  snapshot?: Schemas["SnapshotInfo"];
}

export interface Layout {
  /** In reading order. `x` and `y` are each one's top left corner. */
  nodes: HierarchyPointNode<Member>[];
  width: number;
  height: number;
}

export function layOut({ sandboxes, snapshots }: Schemas["Family"]): Layout {
  const snapshotIds = new Set(snapshots.map(({ snapshotID }) => snapshotID));
  const members: Member[] = [
    ...sandboxes.map((sandbox) => ({
      id: sandbox.sandboxID,
      parentId: snapshotIds.has(sandbox.sourceSnapshotID!) ? sandbox.sourceSnapshotID : sandbox.sourceSandboxID,
      sandbox,
    })),
    ...snapshots.map((snapshot) => ({ id: snapshot.snapshotID, parentId: snapshot.sandboxID, snapshot })),
  ];
  const ids = new Set(members.map(({ id }) => id));
  const forgotten = members.find(({ parentId }) => parentId && !ids.has(parentId))?.parentId;
  const root = stratify<Member>()(forgotten ? [{ id: forgotten }, ...members] : members);
  const nodes: Layout["nodes"] = [];
  tree<Member>().nodeSize([ROW_PX, COLUMN_PX]).separation((a, b) => a.parent === b.parent ? 1 : 1.3)(root)
    .eachBefore((node) => nodes.push(node));
  // d3 grows a tree downwards, with its root at 0.
  const top = Math.min(...nodes.map(({ x }) => x));
  for (const node of nodes) [node.x, node.y] = [node.y, node.x - top];
  const [right, bottom] = [Math.max(...nodes.map(({ x }) => x)), Math.max(...nodes.map(({ y }) => y))];
  return { nodes, width: right + NODE_WIDTH_PX, height: bottom + NODE_HEIGHT_PX };
}

/** An SVG path from a node's parent to it. */
export function edgeTo({ parent, x, y }: HierarchyPointNode<Member>): string {
  if (!parent) return "";
  const [left, from, to] = [parent.x + NODE_WIDTH_PX, parent.y + NODE_HEIGHT_PX / 2, y + NODE_HEIGHT_PX / 2];
  return `M${left},${from}C${(left + x) / 2},${from} ${(left + x) / 2},${to} ${x},${to}`;
}

/** Running sandboxes from which no other descends. */
export function runningLeaves({ sandboxes }: Schemas["Family"]): Schemas["ListedSandbox"][] {
  const sources = new Set(sandboxes.map(({ sourceSandboxID }) => sourceSandboxID));
  return sandboxes.filter(({ sandboxID, state }) => state === "running" && !sources.has(sandboxID));
}
