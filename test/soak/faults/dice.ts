import { createHash } from "node:crypto";

/** Choices that follow from the seed and the name alone. */
export function diceFor(seed, name) {
  let throws = 0;
  const bytes = (outputLength) =>
    createHash("shake256", { outputLength }).update(`${seed} ${name} ${throws++}`).digest();
  const below = (limit) => bytes(4).readUInt32LE() % limit;
  return {
    bytes,
    below,
    pick: (items) => items[below(items.length)],
    shuffled: (items) => items.map((item) => [below(2 ** 30), item]).sort(([a], [b]) => a - b).map(([, item]) => item),
  };
}
