import type { DiskRecipe } from "./recipe.ts";

/** The disk on which Dockerfiles are built, by the BuildKit in dockerd. It holds a team's build cache too. */
export const BUILDER: DiskRecipe = {
  name: "builder",
  sizeBytes: 64 * 2 ** 30,
  root: {
    variant: "apt",
    // git and xz are for ADD.
    packages: ["ca-certificates", "docker-buildx", "docker-cli", "docker.io", "git", "xz-utils"],
    // These came from the host. The guest's init writes its own.
    configure: "rm -f /etc/hostname /etc/resolv.conf",
  },
};
