import { CONTROL_PORT, ENVD_PORT } from "./wire.ts";

// Enough to boot, capture and restore a guest: both ports acknowledge every request.
for (const port of [ENVD_PORT, CONTROL_PORT]) Deno.serve({ port }, () => new Response(null, { status: 204 }));
