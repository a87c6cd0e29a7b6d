/** The options with which buildah and podman keep all that they make in `dir`. */
export const storageIn = (dir) => [`--root=${dir}/images`, `--runroot=${dir}/run`];

// crun does not support hosts that mix cgroup v1 and v2.
export const podmanIn = (dir) => [
  "podman",
  "--runtime=runc",
  ...storageIn(dir),
  `--tmpdir=${dir}/podman`,
  "--cgroup-manager=cgroupfs",
  "--events-backend=none",
];
