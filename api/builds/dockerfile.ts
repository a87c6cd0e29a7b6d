/** What a Dockerfile says about its template, beyond the image. Building that image is BuildKit's work. */
import { type DockerfileInstruction, parseDockerfileAst } from "@e2b/dockerfile-utils";
import { messageOf } from "../../vmm/sys/errors.ts";
import { shellQuote } from "../../vmm/sys/run.ts";
import { invalid } from "../errors.ts";

/** As in E2B, only the Dockerfile's own instructions count, and not those that its base image was made with. */
export interface StageSettings {
  setsUser: boolean;
  setsWorkdir: boolean;
  /** Its ENTRYPOINT and CMD, for a shell. */
  startCommand?: string;
}

/** Of the stage named `target`, or else the last. */
export function settingsOfStage(dockerfile: string, target?: string): StageSettings {
  const instructions = instructionsOfStage(dockerfile, target);
  const last = (wanted: string) => instructions.findLast(({ name }) => name === wanted);
  const startCommand = commandOf(last("ENTRYPOINT"), last("CMD")).trim() || undefined;
  return { setsUser: !!last("USER"), setsWorkdir: !!last("WORKDIR"), startCommand };
}

/** With those of the stages that it is built on. */
function instructionsOfStage(dockerfile: string, target?: string): DockerfileInstruction[] {
  const named = new Map<string, DockerfileInstruction[]>();
  let stage: DockerfileInstruction[] | undefined;
  for (const instruction of parse(dockerfile)) {
    if (instruction.name !== "FROM") stage?.push(instruction);
    else {
      const [base, , name] = instruction.args.map((word) => word.toLowerCase());
      // Only the last of each kind counts, so a long chain of stages stays short.
      stage = [...new Map(named.get(base)?.map((earlier) => [earlier.name, earlier])).values()];
      if (name) named.set(name, stage);
    }
  }
  const found = target ? named.get(target.toLowerCase()) : stage;
  if (found) return found;
  throw invalid(`The Dockerfile has no ${target ? `stage named ${JSON.stringify(target)}` : "FROM"}`);
}

function parse(dockerfile: string): DockerfileInstruction[] {
  try {
    return parseDockerfileAst(dockerfile).instructions;
  } catch (error) {
    throw invalid(`The Dockerfile is malformed: ${messageOf(error).slice(0, 500)}`);
  }
}

function commandOf(entrypoint?: DockerfileInstruction, cmd?: DockerfileInstruction): string {
  const first = entrypoint?.args.length ? entrypoint : cmd;
  if (!first?.json) return first?.args[0] ?? "";
  const further = first === cmd || !cmd ? [] : cmd.json ? cmd.args : ["/bin/sh", "-c", ...cmd.args];
  return [...first.args, ...further].map(shellQuote).join(" ");
}
