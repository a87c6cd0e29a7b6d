/** Builds a Dockerfile as E2B's SDKs do: as steps, on an image that has been given the account `user`. */
import type { BuildOptions } from "e2b";
import { resolve } from "node:path";
import { messageOf } from "../vmm/sys/errors.ts";
import { CliError } from "./errors.ts";
import type { Session } from "./session.ts";

interface SdkBuild {
  name: string;
  directory: string;
  path: string;
  dockerfile: string;
  startCmd?: string;
  readyCmd?: string;
}

/** Such a Dockerfile was written for E2B, and would fail under Docker. The SDKs take only one stage. */
export function countsOnDefaultUser(dockerfile: string): boolean {
  const code = dockerfile.replace(/^\s*#.*/gm, "");
  const namesUser = /(^\s*USER\s+|chown(=|\s+(-\S+\s+)*))["']?user(?![\w-])|\/home\/user(?![\w-])/im.test(code);
  return namesUser && !/\b(useradd|adduser)\b/.test(code) && code.match(/^\s*FROM\s/gim)?.length === 1;
}

export async function startSdkBuild(
  { connection: { apiUrl, apiKey } }: Session,
  { name, directory, path, dockerfile, startCmd, readyCmd }: SdkBuild,
  options: Omit<BuildOptions, "alias">,
): Promise<{ templateID: string; buildID: string }> {
  const { Template } = await import("e2b");
  const parse = () => {
    try {
      // The newline keeps the SDK from taking a one-line text for the path of a file.
      return Template({ fileContextPath: resolve(directory) }).fromDockerfile(`${dockerfile}\n`);
    } catch (error) {
      throw new CliError(`${path}: ${messageOf(error)}`);
    }
  };
  const template = startCmd ? parse().setStartCmd(startCmd, readyCmd!) : parse();
  const { templateId, buildId } = await Template.buildInBackground(template, name, { ...options, apiUrl, apiKey });
  return { templateID: templateId, buildID: buildId };
}
