import spec from "../../openapi/generated/openapi.json" with { type: "json" };

export interface Schema {
  $ref?: string;
  properties?: Record<string, Schema>;
  additionalProperties?: unknown;
  items?: Schema;
}

export interface Operation {
  method: string;
  /** As Hono writes it. */
  path: string;
  operationId: string;
  security?: { adminKey?: [] }[];
  requestBody?: { content: { "application/json"?: { schema: Schema } } };
  "x-brood-forward"?: unknown;
  "x-brood-stores"?: boolean;
  "x-brood-all-teams"?: boolean;
}

/** All that the spec describes, for the rules that go by its marks. */
export const OPERATIONS: Operation[] = Object.entries(spec.paths).flatMap(([path, item]) =>
  Object.entries(item).map(([method, operation]) => ({
    ...operation,
    method,
    path: path.replaceAll(/{(\w+)}/g, ":$1"),
  }))
);
