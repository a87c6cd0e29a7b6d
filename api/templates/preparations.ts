import { ApiError, toApiError } from "../errors.ts";

/** Built-in templates that are being made in the background, and how far each has come. */
export class Preparations {
  readonly #progress = new Map<string, string>();
  readonly #failures = new Map<string, string>();

  has(name: string): boolean {
    return this.#progress.has(name);
  }

  /** Does nothing if one is under way. `make` logs its own failure. */
  start(name: string, make: (onProgress: (line: string) => void) => Promise<unknown>): void {
    if (this.has(name)) return;
    this.#progress.set(name, "starting");
    make((line) => this.#progress.set(name, line.replace(`${name}: `, "")))
      .then(() => this.#failures.delete(name), (error) => this.#failures.set(name, toApiError(error).message))
      .finally(() => this.#progress.delete(name));
  }

  /** What a create that comes too early is told. */
  refusal(name: string): ApiError {
    const failure = this.#failures.get(name);
    const message = `The built-in template ${name} is being made, which takes a few minutes and is done once. `
      + `Try again then. Progress: ${this.#progress.get(name) ?? "done"}.`
      + (failure ? ` The last attempt failed: ${failure}` : "");
    return new ApiError("unavailable", message, { errorCode: "template_not_ready" });
  }
}
