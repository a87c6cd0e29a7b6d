import { posix } from "node:path";
import { Refusal } from "../errors.ts";
import type { Identity } from "../identity.ts";
import { contentsOf, copyInto, openForWriting, statRegularFile } from "./contents.ts";
import { openForReading, remove, rename } from "./fs.ts";
import { type WrittenFile, writtenFile } from "./upload.ts";

function isName(value: unknown): value is string {
  return typeof value === "string" && value !== "";
}

/** `POST /files/compose`: joins files into one, then removes them. A failure changes none of them. */
export async function compose(request: Record<string, unknown>, identity: Identity): Promise<WrittenFile> {
  const { source_paths: names, destination: target, username } = request;
  if (!Array.isArray(names) || names.length === 0 || !names.every(isName) || !isName(target)) {
    throw new Refusal("invalid_argument", "source_paths must list some paths, and destination must be one");
  }
  const caller = identity.caller(isName(username) ? username : undefined);
  const sources = names.map((name) => caller.resolve(name));
  const destination = caller.resolve(target);
  if (sources.includes(destination)) throw new Refusal("invalid_argument", "the destination is one of the sources");
  for (const source of sources) await statRegularFile(source);

  const draft = posix.join(posix.dirname(destination), `.compose-${crypto.randomUUID()}`);
  try {
    using output = await openForWriting(draft, caller.user);
    for (const source of sources) {
      using input = await openForReading(source);
      await copyInto(output, draft, contentsOf(input));
    }
    await rename(draft, destination);
  } catch (error) {
    await remove(draft);
    throw error;
  }
  for (const source of sources) await remove(source);
  return writtenFile(destination);
}
