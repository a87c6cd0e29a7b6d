/** What a client asks of a new sandbox. */
import { sha256 } from "../../vmm/sys/bytes.ts";
import type { ImageRequest } from "../builds/image-templates.ts";
import { invalid } from "../errors.ts";
import { type ExtensionParams, MAX_PARAMS_BYTES } from "../extension/extension.ts";
import type { Caller } from "../teams/teams.ts";
import type { SizeRequest } from "./hardware.ts";
import type { MountRequests } from "./mounts.ts";
import { type IamRequest, type NetworkRequest, parseNetwork } from "./network.ts";
import type { Plan } from "./peers.ts";

const MAX_METADATA_ENTRIES = 256;
const MAX_METADATA_KEY_LENGTH = 256;
const MAX_METADATA_BYTES = 64 * 1024;
const MAX_VARIABLES_BYTES = 256 * 1024;

export interface CreateRequest {
  caller: Caller;
  body: ({ templateID: string } | ImageRequest) & SandboxOptions;
  /** Whether envd asks for a token. */
  secure: boolean;
  idempotencyKey?: string;
}

/** The operator's settings. 0 is none. */
export interface Lifetimes {
  idleTimeoutMs: number;
  pausedRetentionMs: number;
  maxPausedRetentionMs: number;
}

interface SandboxOptions extends MountRequests, SizeRequest {
  timeout: number;
  idleTimeout?: number;
  pausedRetentionSeconds?: number | null;
  diskSizeMB?: number;
  metadata?: Record<string, string>;
  envVars?: Record<string, string>;
  autoPause?: boolean;
  autoPauseMemory?: boolean;
  autoResume?: { enabled: boolean };
  allow_internet_access?: boolean;
  network?: NetworkRequest;
  /** As `allow_internet_access`. */
  allowInternetAccess?: boolean;
  extraBootArgs?: string;
  customExtensionParams?: ExtensionParams;
  iam?: IamRequest | null;
}

export function parseOptions(
  body: SandboxOptions,
  lifetimes: Lifetimes,
): Pick<
  Plan,
  "metadata" | "network" | "onTimeout" | "autoResume" | "timeoutSeconds" | "idleTimeoutSeconds" | "retentionSeconds"
> {
  const { metadata = {}, envVars = {}, autoPause, autoPauseMemory } = body;
  checkMetadata(metadata);
  checkVariables(envVars);
  checkSize("customExtensionParams", body.customExtensionParams ?? {}, MAX_PARAMS_BYTES);

  const onTimeout = !autoPause ? "kill" : autoPauseMemory === false ? "pause-disk" : "pause";
  const autoResume = body.autoResume?.enabled ?? false;
  if (autoResume && onTimeout === "pause-disk") {
    throw invalid("autoResume needs the sandbox's memory, so autoPauseMemory cannot be false");
  }
  const network = parseNetwork(body.network, body.allow_internet_access ?? body.allowInternetAccess, body.iam);
  const idleTimeoutSeconds = (body.idleTimeout ?? Math.ceil(lifetimes.idleTimeoutMs / 1000)) || null;
  const retentionSeconds = retentionOf(body.pausedRetentionSeconds, lifetimes);
  return {
    metadata,
    network,
    onTimeout,
    autoResume,
    timeoutSeconds: body.timeout,
    idleTimeoutSeconds,
    retentionSeconds,
  };
}

/** Null asks for as long as the operator allows. */
export function retentionOf(asked: number | null | undefined, lifetimes: Lifetimes): number | null {
  const [usual, longest] = [lifetimes.pausedRetentionMs, lifetimes.maxPausedRetentionMs].map((ms) =>
    Math.ceil(ms / 1000) || Infinity
  );
  if (asked && asked > longest) throw invalid(`pausedRetentionSeconds is at most ${longest} on this server`);
  const seconds = Math.min(asked === undefined ? usual : asked ?? Infinity, longest);
  return seconds === Infinity ? null : seconds;
}

export function checkMetadata(metadata: Record<string, string>): void {
  const keys = Object.keys(metadata);
  if (keys.length > MAX_METADATA_ENTRIES || keys.some(({ length }) => length > MAX_METADATA_KEY_LENGTH)) {
    throw invalid(`metadata has at most ${MAX_METADATA_ENTRIES} keys, of ${MAX_METADATA_KEY_LENGTH} characters each`);
  }
  checkSize("metadata", metadata, MAX_METADATA_BYTES);
}

export function checkVariables(envVars: Record<string, string>): void {
  checkSize("envVars", envVars, MAX_VARIABLES_BYTES);
}

function checkSize(field: string, value: unknown, maxBytes: number): void {
  if (new TextEncoder().encode(JSON.stringify(value)).length <= maxBytes) return;
  throw invalid(`${field} is larger than the limit of ${maxBytes / 1024} KiB, as JSON`);
}

/** Tells a repeat from another request with the same idempotency key. */
export function hashOfRequest({ body, secure }: CreateRequest): string {
  const sorted = (_: string, item: object | null): unknown =>
    item?.constructor === Object ? Object.entries(item).sort(([a], [b]) => a < b ? -1 : 1) : item;
  return sha256(JSON.stringify({ body, secure }, sorted));
}
