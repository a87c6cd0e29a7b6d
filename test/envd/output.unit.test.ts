import * as fc from "fast-check";
import { expect, test } from "vitest";
import { MAX_LAG_BYTES, Output, WINDOW_BYTES } from "../../envd/process/output.ts";
import { decode, encode } from "../../envd/sys/bytes.ts";

const BACKLOG_BYTES = 1 << 20;

/** A reader whose peer acknowledges only when told to. */
function attach(output) {
  const link = { writtenBytes: 0, acknowledgedBytes: 0, isClosed: false };
  const reader = output.subscribe(link, () => {});
  let inFlight = "";
  return {
    send() {
      for (let chunk; (chunk = reader.take());) {
        link.writtenBytes += chunk.bytes.length;
        inFlight += decode(chunk.bytes);
        reader.markSent();
      }
    },
    /** Gives what has now arrived. */
    acknowledge() {
      link.acknowledgedBytes = link.writtenBytes;
      const arrived = inFlight;
      inFlight = "";
      return arrived;
    },
    finish: () => reader[Symbol.dispose](),
    vanish() {
      link.isClosed = true;
      reader[Symbol.dispose]();
    },
  };
}

function readEverything(output) {
  const reader = attach(output);
  reader.send();
  const text = reader.acknowledge();
  reader.vanish();
  return text;
}

test("readers that come and vanish at any moment get every byte once, in order", async () => {
  const steps = fc.array(fc.constantFrom("stdout", "stderr", "send", "acknowledge", "reconnect"), { size: "large" });
  await fc.assert(
    fc.property(steps, (actions) => {
      const output = new Output(() => BACKLOG_BYTES);
      let [printed, received, reader] = ["", "", attach(output)];
      for (const [i, action] of actions.entries()) {
        if (action === "send") reader.send();
        else if (action === "acknowledge") received += reader.acknowledge();
        else if (action === "reconnect") reader = (reader.vanish(), attach(output));
        else {
          printed += `${i},`;
          output.append(action, encode(`${i},`));
        }
      }
      reader.vanish();
      expect(received + readEverything(output)).toBe(printed);
      expect(output.trim()).toBe(0);
    }),
    { seed: 49983 },
  );
});

test("an acknowledgement counts even after its stream has ended", () => {
  const output = new Output(() => BACKLOG_BYTES);
  const reader = attach(output);
  output.append("stdout", encode("last words"));
  reader.send();
  reader.finish();
  reader.acknowledge();
  expect(readEverything(output)).toBe("");
});

test("with no reader the command never waits, and the newest bytes win", () => {
  const output = new Output(() => 10);
  output.append("stdout", new Uint8Array(2 * WINDOW_BYTES));
  output.append("stdout", encode(`${"-".repeat(5000)}0123456789`));
  expect(output.hasRoom).toBe(true);
  expect(readEverything(output)).toBe("0123456789");
});

test("the fastest reader sets the pace, and one far behind it is dropped", () => {
  const output = new Output(() => BACKLOG_BYTES);
  const [fast, stalled] = [attach(output), attach(output)];
  for (let printed = 0; printed <= MAX_LAG_BYTES; printed += WINDOW_BYTES) {
    output.append("stdout", new Uint8Array(WINDOW_BYTES));
    expect(output.hasRoom).toBe(false);
    fast.send();
    expect(fast.acknowledge()).toHaveLength(WINDOW_BYTES);
    expect(output.hasRoom).toBe(true);
  }
  expect(() => stalled.send()).toThrow("behind another");
  expect(output.trim()).toBe(0);
});
