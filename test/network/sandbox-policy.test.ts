import { describeSandboxPolicy } from "./sandbox-policy.ts";

describeSandboxPolicy();
