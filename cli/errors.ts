/** A failure that is the user's to put right. It is printed without a stack, and `remedy` says what to do next. */
export class CliError extends Error {
  constructor(message: string, readonly remedy?: string) {
    super(message);
    this.name = "CliError";
  }
}
