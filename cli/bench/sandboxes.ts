import { type ConnectionOpts, Sandbox } from "e2b";
import { unwrap } from "../../openapi/client.ts";
import { randomId } from "../../vmm/sys/random-id.ts";
import { listSandboxes, sandboxPath, type Session } from "../session.ts";

/** The key of the metadata that marks them. Forks inherit it. */
const LABEL = "brood-bench";
/** Long enough for a template's first boot under emulation. */
const PATIENCE_MS = 600_000;

/** The sandboxes of one run of the benchmark. Disposing of this kills all that are left, and no other. */
export class BenchSandboxes implements AsyncDisposable {
  readonly #runId = randomId();
  readonly #options: ConnectionOpts & { timeoutMs: number };

  constructor(private readonly session: Session, private readonly template: string) {
    const { apiUrl, apiKey, sandboxUrl = apiUrl } = session.connection;
    this.#options = { apiUrl, apiKey, sandboxUrl, debug: false, requestTimeoutMs: PATIENCE_MS, timeoutMs: PATIENCE_MS };
  }

  create(): Promise<Sandbox> {
    return Sandbox.create(this.template, { ...this.#options, metadata: { [LABEL]: this.#runId } });
  }

  resume({ sandboxId }: Sandbox): Promise<Sandbox> {
    return Sandbox.connect(sandboxId, this.#options);
  }

  async fork(parent: Sandbox, count: number): Promise<Sandbox[]> {
    return (await parent.fork({ count, timeoutMs: PATIENCE_MS })).map((child) => {
      if (child instanceof Error) throw child;
      return child;
    });
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const { sandboxID } of await listSandboxes(this.session, { metadata: `${LABEL}=${this.#runId}` })) {
      await unwrap(this.session.api.DELETE("/sandboxes/{sandboxID}", sandboxPath(sandboxID)));
    }
  }
}
