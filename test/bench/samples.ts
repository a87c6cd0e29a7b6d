export class Samples {
  #values = new Map();

  add(name, value) {
    this.#values.set(name, [...this.#values.get(name) ?? [], value]);
  }

  /** Records how many milliseconds `work` takes, and returns its result. */
  async time(name, work) {
    const startMs = performance.now();
    const result = await work();
    this.add(name, performance.now() - startMs);
    return result;
  }

  /** Records each phase of the server's `Server-Timing` header as `name.phase`, and returns them. */
  addPhases(name, { status, body, headers }) {
    if (status >= 300) throw new Error(`${name} failed: ${JSON.stringify(body)}`);
    const phases = Object.fromEntries(headers.get("Server-Timing").split(", ").map((part) => part.split(";dur=")));
    for (const phase of Object.keys(phases)) this.add(`${name}.${phase}`, phases[phase] = Number(phases[phase]));
    return phases;
  }

  /** By nearest rank, so with under 100 samples p99 is the largest. */
  percentile(name, percent) {
    const sorted = this.#values.get(name)?.toSorted((a, b) => a - b);
    return sorted?.[Math.ceil(sorted.length * percent / 100) - 1];
  }

  p50(name) {
    return this.percentile(name, 50);
  }

  /** Each measurement, with its phases beneath it. */
  table() {
    const names = [...this.#values.keys()];
    const group = (name) => names.findIndex((other) => other.split(".")[0] === name.split(".")[0]);
    return names.toSorted((a, b) => group(a) - group(b) || a.includes(".") - b.includes("."))
      .map((name) => ({
        name,
        p50: this.p50(name),
        p99: this.percentile(name, 99),
        count: this.#values.get(name).length,
      }));
  }
}
