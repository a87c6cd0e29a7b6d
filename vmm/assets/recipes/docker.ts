import { canonicalRegistry, DOCKER_HUB } from "../../remote/registry/reference.ts";
import { COMMON_PACKAGES, CONFIGURE_COMMON } from "./base.ts";
import type { OperatorChoices, TemplateRecipe } from "./recipe.ts";

const PACKAGES = ["dbus", "docker-buildx", "docker-cli", "docker-compose", "docker.io", "systemd", "systemd-sysv"];

const CONFIGURE = `
usermod --append --groups docker,systemd-journal user
`;

/** dockerd takes mirrors for Docker Hub alone. */
function useMirror({ registryMirrors }: OperatorChoices): string[] {
  const urls = registryMirrors.filter(({ registry }) => canonicalRegistry(registry) === DOCKER_HUB).map(({ url }) =>
    url.href
  );
  const script = `printf '%s\\n' "$0" > /etc/docker/daemon.json && systemctl start docker && systemctl reload docker`;
  return ["sh", "-c", script, JSON.stringify({ "registry-mirrors": urls }, null, 2)];
}

/** systemd starts dockerd, so templates that are built on this one have it too, whatever their start command. */
export const DOCKER: TemplateRecipe = {
  name: "docker",
  vcpus: 2,
  memoryMiB: 2048,
  setUp: useMirror,
  root: { variant: "apt", packages: [...COMMON_PACKAGES, ...PACKAGES], configure: CONFIGURE_COMMON + CONFIGURE },
};
