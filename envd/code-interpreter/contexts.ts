import { HTTPException } from "hono/http-exception";
import { Context } from "./context.ts";
import type { Language } from "./languages.ts";

export const DEFAULT_CWD = "/home/user";
const MAX_CONTEXTS = 100;

/** All contexts of a sandbox. Each language has a default one, for executions that name none. */
export class Contexts {
  readonly #byId = new Map<string, Context>();
  readonly #defaults = new Map<Language, Context>();

  create(language: Language, cwd: string): Context {
    if (this.#byId.size >= MAX_CONTEXTS) {
      throw new HTTPException(429, { message: `A sandbox has ${MAX_CONTEXTS} contexts at most: remove one first` });
    }
    const context = new Context(language, cwd);
    this.#byId.set(context.id, context);
    return context;
  }

  defaultFor(language: Language): Context {
    const known = this.#defaults.get(language);
    if (known && this.#byId.has(known.id)) return known;
    const context = this.create(language, DEFAULT_CWD);
    this.#defaults.set(language, context);
    return context;
  }

  get(id: string): Context {
    const context = this.#byId.get(id);
    if (!context) throw new HTTPException(404, { message: `Context ${id} not found` });
    return context;
  }

  list(): Context[] {
    return [...this.#byId.values()];
  }

  remove(id: string): void {
    this.get(id).close();
    this.#byId.delete(id);
  }
}
