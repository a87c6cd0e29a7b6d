import { test } from "vitest";
import { expectNoLeakOver } from "../support/rounds.ts";
import { useServer } from "../support/server.ts";

const server = useServer();

test("300 rounds of create and kill leak nothing", () => expectNoLeakOver(server, 300), 1_800_000);
