import type { Logger } from "pino";
import { VmmError } from "../sys/errors.ts";
import { ifExists } from "../sys/files.ts";
import { runPeriodically } from "../sys/periodic.ts";
import { run } from "../sys/run.ts";
import type { AddressPlan } from "./address-plan.ts";
import { anyContains, formatRange, parseAddress } from "./ipv4.ts";
import { attributesIn, message, Netlink } from "./netlink.ts";
import type { OperatorPolicy } from "./operator-policy.ts";
import { hostRuleset } from "./rulesets.ts";

const REPAIR_EVERY_MS = 5_000;
const FORWARDING = "/proc/sys/net/ipv4/ip_forward";
const LEGACY_TABLES = "/proc/net/ip_tables_names";
const NFT_GET_GENERATION = 10 << 8 | 16;
const ANY_FAMILY = [0, 0, 0, 0];

/** What Brood adds to the host's network. A reload of the host's firewall may remove it, so it is watched. */
export class HostFirewall {
  #installedTable: string | undefined;
  #checkedGeneration: number | undefined;
  #watch: AsyncDisposable | undefined;
  #warnedOfIptables = false;

  constructor(
    private readonly plan: AddressPlan,
    private readonly operator: OperatorPolicy,
    private readonly log: Logger,
  ) {}

  async install(): Promise<void> {
    this.#checkRangeIsFree();
    // Else a request for a slot that has just gone would leave by the default route, token and all.
    await run(["ip", "route", "replace", "unreachable", formatRange(this.plan.range)]);
    await this.#repair();
    this.#watch = runPeriodically("repair the host's firewall rules", REPAIR_EVERY_MS, this.log, () => this.#repair());
  }

  async stopWatching(): Promise<void> {
    await this.#watch?.[Symbol.asyncDispose]();
  }

  /** Forwarding stays on: something else may have come to rely on it. */
  async remove(): Promise<void> {
    await this.stopWatching();
    await this.#setIptablesRules("absent");
    const table = `table inet ${this.plan.prefix}`;
    await run(["nft", `add ${table}; delete ${table}`]);
    await run(["ip", "route", "flush", "type", "unreachable", formatRange(this.plan.range)]);
  }

  /** Listing the rules starts two programs, which holds this thread up, so it is done only after a change. */
  async #repair(): Promise<void> {
    const generation = await generationOfRules();
    if (generation === undefined || generation !== this.#checkedGeneration) {
      await this.#repairTable();
      this.#checkedGeneration = generation;
      await this.#setIptablesRules("present");
    }
    if (Deno.readTextFileSync(FORWARDING).trim() !== "1") Deno.writeTextFileSync(FORWARDING, "1");
  }

  async #repairTable(): Promise<void> {
    const listTable = () => run(["nft", "list", "table", "inet", this.plan.prefix]);
    if (await listTable().catch(() => "") !== this.#installedTable) {
      if (this.#installedTable) this.log.warn("Something changed Brood's firewall rules; restoring them");
      await run(["nft", "-f", "-"], { input: hostRuleset(this.plan, this.operator, Deno.uid()!) });
      this.#installedTable = await listTable();
    }
  }

  /**
   * A packet must be accepted by every table, and Docker and ufw drop what they do not know. These rules take the
   * slots' traffic past theirs, and leave it to Brood's own table.
   */
  async #setIptablesRules(wanted: "present" | "absent"): Promise<void> {
    const rules = ["INPUT -i", "FORWARD -i", "FORWARD -o", "OUTPUT -o"]
      .map((match) => `${match} ${this.plan.prefix}+ -j ACCEPT`);
    try {
      const listing = await run(["iptables", "--wait", "--list-rules"]);
      for (const rule of rules) {
        if (listing.includes(`-A ${rule}\n`) === (wanted === "present")) continue;
        await run(["iptables", "--wait", wanted === "present" ? "--insert" : "--delete", ...rule.split(" ")]);
      }
    } catch (error) {
      // A host without iptables has neither Docker nor ufw.
      if (error instanceof Deno.errors.NotFound) return;
      this.#checkedGeneration = undefined;
      if (this.#warnedOfIptables) return;
      this.#warnedOfIptables = true;
      this.log.warn({ err: error }, "Cannot edit the iptables rules, which may keep guests from the network");
    }
  }

  #checkRangeIsFree(): void {
    const { range, prefix } = this.plan;
    for (const { name, address } of Deno.networkInterfaces()) {
      if (name.startsWith(prefix) || !anyContains([range], parseAddress(address) ?? -1)) continue;
      const overlap = `The sandbox network ${formatRange(range)} overlaps ${address} on ${name}`;
      const remedy = "Choose a free range with BROOD_SANDBOX_CIDR";
      throw new VmmError("invalid", `${overlap}, which may be another Brood server's. ${remedy}`);
    }
  }
}

/** The kernel counts every change to the host's rules, unless they are those of legacy iptables. */
async function generationOfRules(): Promise<number | undefined> {
  if (await ifExists(Deno.readTextFile(LEGACY_TABLES))) return undefined;
  using netlink = new Netlink("netfilter");
  const answer = netlink.ask("read the firewall's generation", message(NFT_GET_GENERATION, 0, ANY_FAMILY));
  const [[, generation]] = attributesIn(answer.subarray(ANY_FAMILY.length));
  return generation.readUInt32BE();
}
