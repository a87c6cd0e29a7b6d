import { VmmError } from "../sys/errors.ts";

/** Bytes that are not what their format promises. If they came through the cache, fetching them again may help. */
export class CorruptLayerError extends VmmError {
  constructor(name: string, fault: string) {
    super("invalid", `${name} is corrupt: ${fault}`);
  }
}
