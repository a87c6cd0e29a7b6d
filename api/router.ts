import { OpenAPIHono } from "@hono/zod-openapi";
import type { Caller } from "./auth.ts";
import { ApiError } from "./errors.ts";

export interface ApiEnv {
  Variables: { caller: Caller };
}

export type Router = OpenAPIHono<ApiEnv>;

const MAX_ISSUES_SHOWN = 5;

/** For a group of the generated routes. A request that fails its schema gets a 400 that names the fields. */
export function newRouter(): Router {
  return new OpenAPIHono<ApiEnv>({
    defaultHook(result): void {
      if (result.success) return;
      const issues = result.error.issues.slice(0, MAX_ISSUES_SHOWN).map(({ path, message }) =>
        `${path.length > 0 ? `${path.join(".")}: ` : ""}${message}`.slice(0, 300)
      );
      throw new ApiError(400, `Invalid request. ${issues.join("; ")}`);
    },
  });
}
