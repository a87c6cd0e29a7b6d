/** The image's users and groups, read afresh each time, since commands may add to them. */
import { Refusal } from "./errors.ts";

export interface User {
  name: string;
  uid: number;
  gid: number;
  home: string;
  shell: string;
}

const NUMERIC_ID = /^\d{1,9}$/;

/** An image may have neither file. */
function readTable(path: string): string[][] {
  try {
    return Deno.readTextFileSync(path).split("\n").map((line) => line.split(":")).filter((row) => row.length > 2);
  } catch {
    return [];
  }
}

/** Both tables begin with a name, a password and an id. Root needs no row, nor does a number. */
function findRow(path: string, nameOrId: string): string[] | undefined {
  const rows = readTable(path);
  const named = rows.find((row) => row[0] === nameOrId);
  if (named) return named;
  const id = nameOrId === "root" ? "0" : nameOrId;
  if (NUMERIC_ID.test(id)) return rows.find((row) => row[2] === id) ?? [id === "0" ? "root" : id, "", id];
}

/** Takes `user[:group]`, each a name or a number, as an OCI image does. */
export function findUser(specification: string): User {
  const [user, group] = specification.split(":");
  const row = findRow("/etc/passwd", user);
  const gid = group ? findRow("/etc/group", group)?.[2] : row?.[3] ?? "0";
  if (!row || !NUMERIC_ID.test(row[2]) || !NUMERIC_ID.test(gid ?? "")) {
    throw new Refusal("unauthenticated", `invalid username: '${specification}'`);
  }
  const home = row[5] || (row[2] === "0" ? "/root" : "/");
  return { name: row[0], uid: Number(row[2]), gid: Number(gid), home, shell: row[6] || "/bin/sh" };
}

export function groupsOf(user: User): number[] {
  const memberships = readTable("/etc/group").filter((row) => row[3]?.split(",").includes(user.name));
  return [...new Set([user.gid, ...memberships.map((row) => Number(row[2])).filter(Number.isInteger)])];
}

/** Names for ids, as of one moment. An id without a name stands for itself. */
export class OwnerNames {
  readonly #users = readTable("/etc/passwd");
  readonly #groups = readTable("/etc/group");

  user(uid: number): string {
    return nameOf(this.#users, uid);
  }

  group(gid: number): string {
    return nameOf(this.#groups, gid);
  }
}

function nameOf(rows: string[][], id: number): string {
  const text = String(id);
  return rows.find((row) => row[2] === text)?.[0] ?? (id === 0 ? "root" : text);
}
