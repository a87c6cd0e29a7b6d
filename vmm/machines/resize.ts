/** Takes a guest's vCPUs and memory offline and online. Its cgroup holds it to the result. */
import type { Shape } from "../hypervisor/hypervisor.ts";
import { MEMORY_BLOCK_MIB } from "../snapshots/sizes.ts";
import { VmmError } from "../sys/errors.ts";
import { busyboxScript, type RunInGuest } from "./drives.ts";

// A block that holds something of the kernel's refuses to go, so each is tried in turn.
const SCRIPT = `
cd /sys/devices/system
for file in cpu/cpu[1-9]*/online; do
  [ -e $file ] || continue
  number=\${file#cpu/cpu}
  echo $((\${number%/online} < $1)) >$file || exit
done
offline=0
for file in memory/memory*/state; do
  read -r state <$file
  [ $state = online ] || offline=$((offline + 1))
done
for file in memory/memory*/state; do
  read -r state <$file
  if [ $offline -lt $2 ] && [ $state = online ]; then
    echo offline 2>/dev/null >$file && offline=$((offline + 1))
  elif [ $offline -gt $2 ] && [ $state = offline ]; then
    echo online >$file && offline=$((offline - 1))
  fi
done
[ $offline = $2 ] || { echo "its kernel needs $((($2 - offline) * ${MEMORY_BLOCK_MIB})) MiB more"; exit 1; }`;

export async function resizeGuest(run: RunInGuest, shape: Shape, { vcpus, memoryMiB }: Shape): Promise<void> {
  const offlineBlocks = (shape.memoryMiB - memoryMiB) / MEMORY_BLOCK_MIB;
  const { exitCode, output } = await run(busyboxScript(SCRIPT, [`${vcpus}`, `${offlineBlocks}`]));
  if (exitCode === 0) return;
  throw new VmmError("invalid", `The guest cannot take ${vcpus} vCPUs and ${memoryMiB} MiB: ${JSON.stringify(output)}`);
}
