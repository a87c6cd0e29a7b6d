import { expect, test } from "vitest";
import { endToEndHeaders } from "../../api/proxy/headers.ts";

test("a replaced header gets its usual spelling, and the others keep theirs", () => {
  const request = { rawHeaders: ["host", "outer", "x-ODD", "1"] };
  expect(endToEndHeaders(request, { "host": "inner", "x-forwarded-host": "outer" }))
    .toEqual(["x-ODD", "1", "Host", "inner", "X-Forwarded-Host", "outer"]);
});
