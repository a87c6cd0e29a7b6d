/** From a create to the first command's result, which is what a user waits for. */
import { Sandbox } from "e2b";
import { setTimeout as sleep } from "node:timers/promises";
import { TOOLS_MOUNT } from "../../envd/wire.ts";
import { newestManifestOf } from "../support/footprint.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { SLOWDOWN } from "../support/server.ts";
import { Floor } from "./floor.ts";

const RESPONDER_PORT = 7;
/** For each connection busybox runs a login shell, whose empty line shows that it ran. */
const RESPONDER = `${TOOLS_MOUNT}/bin/busybox nc -ll -p ${RESPONDER_PORT} -e /bin/bash -l -c echo`;
const CREATE_INTERVAL_MS = 2000;

export async function createAndRun() {
  const sbx = await Sandbox.create(PATIENT);
  await sh(sbx, "true");
  return sbx;
}

/** A snapshot of `base` in which a native responder has answered already, as envd has in the template's. */
async function nativeFloor(server) {
  const sbx = await Sandbox.create(PATIENT);
  await sh(sbx, `${RESPONDER} </dev/null >/dev/null 2>&1 &`, { user: "root" });
  await sh(sbx, `for _ in 1 2 3; do until read -r </dev/tcp/127.0.0.1/${RESPONDER_PORT}; do sleep 1; done; done`);
  // Whatever envd has left to do would slow the floor.
  await sleep(3000 * SLOWDOWN);
  const { snapshotId } = await sbx.createSnapshot(PATIENT);
  const floor = await Floor.prepare(`${server.dataDir}/layers`, await newestManifestOf(server));
  await Promise.all([sbx.kill(), Sandbox.deleteSnapshot(snapshotId)]);
  return floor;
}

export async function firstResult({ server, network, samples, settle, rounds }) {
  await using floor = await nativeFloor(server);
  for (let round = 0; round < rounds; round++) {
    {
      await using vm = await floor.newVm(network);
      await settle();
      const answer = await samples.time("N", () => vm.start().then(() => vm.readAll(RESPONDER_PORT)));
      if (answer !== "\n") throw new Error(`The responder said ${JSON.stringify(answer)}`);
    }
    await settle();
    const sbx = await samples.time("firstResult", createAndRun);
    await samples.time("command", () => sh(sbx, "true"));
    const bare = "s=$EPOCHREALTIME; bash -l -c true; e=$EPOCHREALTIME; echo $((${e/./} - ${s/./}))";
    samples.add("command.bareBash", Number(await sh(sbx, `bash -l -c true; ${bare}`)) / 1000);
    await sbx.kill();
  }
}

export async function burst({ samples, settle, rounds }) {
  for (let round = 0; round < rounds / 9; round++) {
    await settle();
    const all = await Promise.all(Array.from({ length: 16 }, () => samples.time("firstResultOf16", createAndRun)));
    await Promise.all(all.map((sbx) => sbx.kill()));
  }
}

/** Nothing waits for the server here: it has the interval to get ready in. The first creates show it the demand. */
export async function defaults({ restart, samples, rounds }) {
  await restart({});
  const warm = await createAndRun();
  for (let round = -2; round < rounds; round++) {
    const time = (name, work) => round < 0 ? work() : samples.time(name, work);
    await sleep(CREATE_INTERVAL_MS * SLOWDOWN);
    await time("commandWarm", () => sh(warm, "true"));
    await (await time("firstResultDefault", createAndRun)).kill();
  }
  await warm.kill();
}
