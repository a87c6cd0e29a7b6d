import type { Logger } from "pino";
import { z } from "zod";
import type { MachineHooks, SandboxInstance, StartingInstance } from "../../vmm/index.ts";
import { sendHttp } from "../../vmm/sys/http.ts";
import { ApiError, type ErrorCode, invalid } from "../errors.ts";

export type ExtensionParams = Record<string, unknown>;

export const MAX_PARAMS_BYTES = 64 * 1024;
/** The kernel takes 2048 bytes, of which Brood and the request have their shares. */
const MAX_BOOT_ARGUMENTS_LENGTH = 512;

const startAnswer = z.object({
  extraBootArgs: z.string().max(MAX_BOOT_ARGUMENTS_LENGTH).regex(/^[\s -~]*$/).nullish(),
});
const patchAnswer = z.object({ customExtensionParams: z.record(z.string(), z.unknown()) })
  // PostgreSQL can store neither a NUL nor half a surrogate pair, and `stringify` escapes just those in this way.
  .refine((answer) => !/(?<!\\)(\\\\)*\\u(0000|d[89a-f])/.test(JSON.stringify(answer)));

/** The operator's HTTP service, which is told of each start and stop of a sandbox's VM. Each call is made once. */
export class Extension implements MachineHooks {
  constructor(private readonly url: string, private readonly timeoutMs: number, private readonly log: Logger) {}

  async beforeStart(
    { sandboxId, instanceId, isBoot, namespacePath, address, params }: StartingInstance,
  ): Promise<string[]> {
    const network = { networkNamespacePath: namespacePath, hostInteractionIp: address };
    const body = { sandboxId, sandboxInstanceId: instanceId, ...network, customExtensionParams: params };
    const answer = await this.#call(
      isBoot ? "start-fresh" : "start-resume",
      body,
      "internal",
      isBoot ? startAnswer : undefined,
    );
    return answer?.extraBootArgs?.split(/\s+/).filter(Boolean) ?? [];
  }

  async afterStop({ sandboxId, instanceId }: SandboxInstance): Promise<void> {
    await this.#call("stop", { sandboxId, sandboxInstanceId: instanceId }, "internal").catch(
      () => {/* It is logged. */},
    );
  }

  /** Gives the whole new value. */
  async patchParams(sandboxId: string, patch: unknown): Promise<ExtensionParams> {
    return (await this.#call("patch-params", { sandboxId, patch }, "invalid", patchAnswer))!.customExtensionParams;
  }

  /** The caller learns which hook failed and how, but not where the service is, nor what it said. */
  async #call<T>(hook: string, body: object, code: ErrorCode, schema?: z.ZodType<T>): Promise<T | undefined> {
    const signal = AbortSignal.timeout(this.timeoutMs);
    let fault = "cannot be reached";
    try {
      const url = new URL(`${this.url.replace(/\/+$/, "")}/sandbox-hook/${hook}`);
      const headers = { "content-type": "application/json" };
      const response = await sendHttp(url, { method: "POST", headers, body: JSON.stringify(body), signal });
      const hasSucceeded = response.status >= 200 && response.status < 300;
      fault = hasSucceeded ? "gave an answer that is not valid" : `answered ${response.status}`;
      const text = await response.text(MAX_PARAMS_BYTES);
      if (!hasSucceeded) throw new Error(text.slice(0, 500));
      return schema?.parse(JSON.parse(text.trim() || "{}"));
    } catch (err) {
      if (signal.aborted) fault = `did not answer within ${this.timeoutMs / 1000} s`;
      const message = `The extension's ${hook} hook ${fault}`;
      this.log.warn({ err }, message);
      throw new ApiError(code, message, { errorCode: "extension_failed" });
    }
  }
}

export function requireExtension(extension: Extension | undefined): Extension {
  if (extension) return extension;
  throw invalid("customExtensionParams needs an extension, and this server has none (BROOD_EXTENSION_URL)");
}
