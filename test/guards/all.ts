import type { Guard } from "./guard.ts";
import bursts from "./tables/bursts.ts";
import containment from "./tables/containment.ts";
import crashes from "./tables/crashes.ts";
import endings from "./tables/endings.ts";
import isolation from "./tables/isolation.ts";
import limits from "./tables/limits.ts";
import policy from "./tables/policy.ts";
import proxy from "./tables/proxy.ts";
import pulls from "./tables/pulls.ts";
import teams from "./tables/teams.ts";

const TABLES = { isolation, policy, proxy, containment, crashes, bursts, endings, teams, pulls, limits };

/** Each name starts with that of its table. */
export const GUARDS: Guard[] = Object.entries(TABLES).flatMap(([subject, table]) =>
  table.flat().map((guard) => ({ ...guard, name: `${subject}: ${guard.name}` }))
);
