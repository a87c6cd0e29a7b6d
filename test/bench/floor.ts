/** The bare hypervisor on the server's own snapshot: flat cached files, and no jail, cgroup, daemon or database. */
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { ENVD_PORT } from "../../envd/wire.ts";
import { send } from "../../vmm/hypervisor/firecracker/api.ts";
import { CREATE_DIFF, JAILED, PAUSE, restoreRequests } from "../../vmm/hypervisor/firecracker/requests.ts";
import { machineArguments, MONITOR_SOCKET, QEMU_PROGRAM } from "../../vmm/hypervisor/qemu/command-line.ts";
import { Qmp } from "../../vmm/hypervisor/qemu/qmp.ts";
import { openFileSource } from "../../vmm/layers/file-source.ts";
import { StackReader } from "../../vmm/layers/stack-reader.ts";
import { connectEagerly } from "../../vmm/network/eager-connect.ts";
import { run } from "../../vmm/sys/run.ts";
import { release } from "../lab/installed-firecracker.ts";

const CHUNK_BYTES = 4 << 20;

export class Floor {
  #cleanUp = new AsyncDisposableStack();

  static async prepare(layersDir, manifest) {
    const floor = Object.assign(new Floor(), { manifest, dir: await Deno.makeTempDir({ prefix: "brood-floor-" }) });
    floor.#cleanUp.defer(() => Deno.remove(floor.dir, { recursive: true }));
    const { disk, memory, shape } = manifest;
    await flatten(layersDir, disk, floor.dir + JAILED.root);
    await flatten(layersDir, memory.tools, floor.dir + JAILED.tools);
    await flatten(
      layersDir,
      { layers: memory.layers, sizeBytes: shape.memoryMiB * 2 ** 20 },
      floor.dir + JAILED.memory,
    );
    floor.deviceState = await Deno.readFile(`${layersDir}/${memory.deviceState}`);
    return floor;
  }

  /** Readies all but the hypervisor, so that none of it is timed, and makes sure that the memory image is cached. */
  async newVm(network) {
    await run(["dd", `if=${this.dir}${JAILED.memory}`, "of=/dev/null", "bs=4M"]);
    const slot = await network.createSlot(() => 0);
    const dir = await Deno.makeTempDir({ dir: "/run/brood" });
    const vm = this.manifest.memory.origin.hypervisor.name === "qemu" ? new BareQemu() : new BareFirecracker();
    await Object.assign(vm, { floor: this, slot, dir }).prepare?.();
    return vm;
  }

  [Symbol.asyncDispose]() {
    return this.#cleanUp.disposeAsync();
  }
}

class BareVm {
  exited = new AbortController();

  spawn(command) {
    const args = [`--net=${this.slot.namespacePath}`, ...command];
    this.child = new Deno.Command("nsenter", { args, cwd: this.dir, stdin: "null", stdout: "null", stderr: "null" })
      .spawn();
    this.child.status.then(() => this.exited.abort(new Error("The bare hypervisor exited")));
  }

  /** Calls `onConnected` when the guest's kernel has answered, and resolves when envd has. */
  async health(onConnected) {
    const socket = await this.#connect(ENVD_PORT);
    onConnected?.();
    socket.write("GET /health HTTP/1.1\r\nHost: guest\r\n\r\n");
    const [answer] = await once(socket, "data", { signal: AbortSignal.timeout(600_000) });
    socket.destroy();
    if (!String(answer).startsWith("HTTP/1.1 204")) throw new Error(`envd answered ${answer}`);
  }

  /** All that the guest sends on a new connection. */
  async readAll(port) {
    return text(await this.#connect(port));
  }

  /** As soon as Brood does, it repeats a SYN that may have been lost, which would cost the floor a second. */
  #connect(port) {
    const retryMs = this.floor.manifest.memory.origin.hypervisor.accelerator === "tcg" ? 250 : 10;
    return connectEagerly(this.slot.guestAddress, port, retryMs, 600_000, this.exited.signal);
  }

  async [Symbol.asyncDispose]() {
    if (this.child && !this.exited.signal.aborted) this.child.kill("SIGKILL");
    await this.child?.status;
    await this.slot.release();
    await Deno.remove(this.dir, { recursive: true });
  }
}

class BareQemu extends BareVm {
  async start() {
    const { dir, deviceState, manifest: { shape, memory } } = this.floor;
    // dprint-ignore
    this.spawn([
      QEMU_PROGRAM, ...machineArguments(memory.origin.hypervisor, shape), "-machine", "memory-backend=ram",
      "-object", `memory-backend-file,id=ram,size=${shape.memoryMiB}M,mem-path=${dir}${JAILED.memory},share=off`,
      "-blockdev", `file,node-name=root,filename=${dir}${JAILED.root},locking=off,discard=unmap`,
      "-blockdev", `file,node-name=tools,filename=${dir}${JAILED.tools},locking=off,read-only=on`,
      "-incoming", "unix:incoming.sock",
    ]);
    this.qmp = await Qmp.connect(`${this.dir}/${MONITOR_SOCKET}`, this.exited.signal);
    const resumed = this.qmp.event("RESUME");
    const incoming = await Deno.connect({ transport: "unix", path: `${this.dir}/incoming.sock` });
    for (let sent = 0; sent < deviceState.length;) sent += await incoming.write(deviceState.subarray(sent));
    incoming.close();
    await resumed;
  }

  async saveState() {
    await this.qmp.execute("stop");
    await this.qmp.execute("xen-save-devices-state", { filename: "devices", live: false });
  }
}

/** The snapshot names its drives from the root of a jail, so the process needs a root like that. */
class BareFirecracker extends BareVm {
  async prepare() {
    await Deno.remove(this.dir);
    this.dir = await Deno.makeTempDir({ dir: this.floor.dir });
    for (const name of [JAILED.root, JAILED.tools, JAILED.memory]) {
      await Deno.link(this.floor.dir + name, this.dir + name);
    }
    await Deno.writeFile(this.dir + JAILED.deviceState, this.floor.deviceState);
    await Deno.copyFile(release.firecrackerPath, this.dir + JAILED.program);
    await run(["cp", "--archive", "--parents", "/dev/kvm", "/dev/net/tun", "/dev/urandom", this.dir]);
  }

  async start() {
    this.spawn(["chroot", ".", JAILED.program, "--api-sock", JAILED.apiSocket]);
    const [load] = restoreRequests({ diskBytesPerSecond: 0, diskOperationsPerSecond: 0, networkBytesPerSecond: 0 });
    const isEarly = (error) => /ENOENT|ECONNREFUSED/.test(error.message) && !this.exited.signal.aborted;
    while (await this.#send(load).catch((error) => isEarly(error) || Promise.reject(error))) await sleep(1);
  }

  async saveState() {
    await this.#send(PAUSE);
    await this.#send(CREATE_DIFF);
  }

  #send(request) {
    return send(this.dir + JAILED.apiSocket, request);
  }
}

async function flatten(layersDir, { layers, sizeBytes }, path) {
  const sources = layers.map((id) => openFileSource(`${layersDir}/${id}`));
  const stack = await StackReader.open(sources);
  using file = await Deno.create(path);
  await file.truncate(sizeBytes);
  for (const { offset, length } of stack.index.mappings.dataExtents()) {
    await file.seek(offset, Deno.SeekMode.Start);
    for (let done = 0; done < length;) {
      const chunk = new Uint8Array(Math.min(length - done, CHUNK_BYTES));
      await stack.read(chunk, offset + done);
      done += await file.write(chunk);
    }
  }
  await file.sync();
  for (const source of sources) source.close();
}
