import { OpenAPIHono } from "@hono/zod-openapi";
import type { Context } from "hono";
import { invalid } from "../errors.ts";
import type { Page } from "../paging.ts";
import type { SandboxKey } from "../sandboxes/sandboxes.ts";
import type { Caller } from "../teams/teams.ts";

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
      throw invalid(`Invalid request. ${issues.join("; ")}`);
    },
  });
}

export function sandboxKey(c: Context<ApiEnv>): SandboxKey {
  return { teamId: c.var.caller.teamId, id: c.req.param("sandboxID")! };
}

/** Sets the header that leads to the next page. */
export function itemsOf<Item>(c: Context, { items, nextToken }: Page<Item>): Item[] {
  if (nextToken) c.header("X-Next-Token", nextToken);
  return items;
}
