import { asHeaderValue, type HeaderRule, type Placeholder, placeholdersIn, type RuleOwner } from "./header-rules.ts";

/** An absent secret is asked for again this soon. */
const ABSENT_VALID_MS = 1000;
const MAX_KEPT_VALUES = 1024;

/** What a placeholder stands for, for now. */
export interface Credential {
  /** As the record of egress shows it. */
  name: string;
  value: string;
  validForMs: number;
}

/** `executionId` tells one run of a sandbox from the next. Undefined for what does not exist. */
export type LookUpCredential = (
  owner: RuleOwner & { executionId: string },
  placeholder: Placeholder,
) => Promise<Credential | undefined>;

/** What became of one rule in one request. */
export interface FilledHeader {
  header: string;
  /** Without it, the request goes on without that header. */
  value?: string;
  /** The names of the secrets and tokens in it. */
  secrets: string[];
  whyLeftOut?: string;
}

interface Kept {
  credential: Promise<Credential | undefined>;
  expiresAtMs: number;
}

/** Fills one sandbox's placeholders. */
export class HeaderValues {
  readonly #executionId = crypto.randomUUID();
  readonly #kept = new Map<string, Kept>();

  constructor(private readonly lookUp: LookUpCredential) {}

  /** `sent` is what the guest gave for that header. */
  async fill(owner: RuleOwner, rule: HeaderRule, sent: unknown): Promise<FilledHeader> {
    const { header, text, parts, isConditional } = rule;
    if (isConditional && sent !== asHeaderValue(text)) {
      return { header, secrets: [], whyLeftOut: "The request did not carry the placeholder" };
    }
    const placeholders = placeholdersIn(parts);
    const found = await Promise.all(placeholders.map((placeholder) => this.#credential(owner, placeholder)));
    const missing = placeholders.filter((_, at) => !found[at]);
    if (missing.length > 0) {
      return { header, secrets: missing.map(({ name }) => name), whyLeftOut: "No such secret or token was found" };
    }
    const secrets = found.map((credential) => credential!.name);
    const texts = parts.map((part) => typeof part === "string" ? part : found[placeholders.indexOf(part)]!.value);
    const value = asHeaderValue(texts.join(""));
    return { header, secrets, value, whyLeftOut: value === undefined ? "The value has a line break" : undefined };
  }

  #credential(owner: RuleOwner, placeholder: Placeholder): Promise<Credential | undefined> {
    const key = `${placeholder.kind} ${placeholder.name}`;
    const former = this.#kept.get(key);
    if (former && former.expiresAtMs > performance.now()) return former.credential;
    const askedAtMs = performance.now();
    // While the database is away no secret changes, so the last answer stands.
    const credential = this.lookUp({ ...owner, executionId: this.#executionId }, placeholder)
      .catch(() => former?.credential);
    const kept = { credential, expiresAtMs: Infinity };
    void credential.then((found) => kept.expiresAtMs = askedAtMs + (found?.validForMs ?? ABSENT_VALID_MS));
    if (this.#kept.size >= MAX_KEPT_VALUES) this.#kept.clear();
    this.#kept.set(key, kept);
    return credential;
  }
}
