import type { Mirror } from "../../sys/registry-url.ts";
import type { DebianRoot } from "../debian.ts";

/** A root disk that is made from Debian's packages. */
export interface DiskRecipe {
  name: string;
  root: DebianRoot;
  /** 16 GiB unless given. */
  sizeBytes?: number;
}

/** A template that every server has. */
export interface TemplateRecipe extends DiskRecipe {
  vcpus: number;
  memoryMiB: number;
  /** Gives a command that root runs to its end before the start command. Templates built on this one do not repeat it. */
  setUp?(operator: OperatorChoices): string[];
  /** Run as root and left running in the snapshot, which is taken once `readyCommand` succeeds. */
  startCommand?: string;
  readyCommand?: string;
}

/** The server's settings that reach into built-in templates. */
export interface OperatorChoices {
  registryMirrors: readonly Mirror[];
}
