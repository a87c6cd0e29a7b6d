import { Sandbox } from "e2b";
import { expect } from "vitest";
import { storedBytesOf } from "./footprint.ts";
import { addToCounter, forkAll, PATIENT, sh, startCounter } from "./guest.ts";
import { eventually } from "./server.ts";

/** Forks a counter 16 ways, then one of the children, and so on, and checks that all is freed afterwards. */
export async function expectForksOver(server, generations) {
  const collect = () => server.request("POST", "/gc");
  await collect();
  const storedBefore = await storedBytesOf(server);
  let parent = await Sandbox.create(PATIENT);
  let value = 1000;
  await startCounter(parent, value);

  for (let generation = 1; generation <= generations; generation++) {
    await parent.files.write("owner", "parent");
    const children = await forkAll(parent, 16);
    expect(await addToCounter(parent, 500)).toBe(value + 500);
    await parent.kill();
    await collect();

    const step = (i) => `echo ${i + 1} >/tmp/add; read -r n </tmp/sum; echo $n $(<owner); echo ${i} >owner`;
    const seen = await Promise.all(children.map((child, i) => sh(child, step(i))));
    expect(seen).toEqual(children.map((_, i) => `${value + i + 1} parent`));
    expect(await Promise.all(children.map((child) => child.files.read("owner")))).toEqual(
      children.map((_, i) => `${i}\n`),
    );

    parent = children.pop();
    value += 16;
    await Promise.all(children.map((child) => child.kill()));
  }
  expect(await sh(parent, "sync; echo 3 >/proc/sys/vm/drop_caches; cat /home/user/owner", { user: "root" })).toBe("15");

  await parent.kill();
  await eventually(async () => {
    await collect();
    expect(await storedBytesOf(server)).toBe(storedBefore);
  });
}
