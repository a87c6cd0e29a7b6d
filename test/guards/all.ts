import type { Guard } from "./guard.ts";
import isolation from "./tables/isolation.ts";
import policy from "./tables/policy.ts";
import teams from "./tables/teams.ts";

const TABLES = { isolation, policy, teams };

/** Each name starts with that of its table. */
export const GUARDS: Guard[] = Object.entries(TABLES).flatMap(([subject, table]) =>
  table.flat().map((guard) => ({ ...guard, name: `${subject}: ${guard.name}` }))
);
