/** Has a guest's programs trust the authority that answers for the sites of its header rules. */
import { rootCertificates } from "node:tls";
import type { GuestIdentity } from "../../envd/wire.ts";
import type { EgressPolicy } from "../network/network.ts";
import type { Manifest } from "../snapshots/manifest.ts";
import { sha256 } from "../sys/bytes.ts";
import { VmmError } from "../sys/errors.ts";
import { busyboxScript, type RunInGuest } from "./drives.ts";

const BUNDLE = "/etc/ssl/certs/ca-certificates.crt";
const FEDORA_BUNDLE = "/etc/pki/tls/certs/ca-bundle.crt";
/** `update-ca-certificates` takes it from here. */
const AUTHORITY_FILE = "/usr/local/share/ca-certificates/brood-egress.crt";
const NO_BUNDLE_STATUS = 3;

/** For programs that have roots of their own. */
const VARIABLES = {
  SSL_CERT_FILE: BUNDLE,
  CURL_CA_BUNDLE: BUNDLE,
  REQUESTS_CA_BUNDLE: BUNDLE,
  GIT_SSL_CAINFO: BUNDLE,
  NODE_EXTRA_CA_CERTS: AUTHORITY_FILE,
};

// A Python process that is already running has none of the variables, but reads certifi's file again.
const SCRIPT = `
mkdir -p $(dirname ${BUNDLE}) $(dirname ${AUTHORITY_FILE}) || exit
[ -s ${BUNDLE} ] || cp ${FEDORA_BUNDLE} ${BUNDLE} 2>/dev/null || exit ${NO_BUNDLE_STATUS}
printf %s "$1" >${AUTHORITY_FILE} || exit
line=$(sed -n 2p ${AUTHORITY_FILE})
for file in ${BUNDLE} ${FEDORA_BUNDLE} \\
  /usr/lib/python3*/*-packages/certifi/cacert.pem /*/*/lib/python3*/*-packages/certifi/cacert.pem; do
  [ ! -f "$file" ] || grep -qF "$line" "$file" || printf '\\n%s' "$1" >>"$file" || exit
done`;

export function needsTrust({ headerRules }: EgressPolicy): boolean {
  return headerRules !== undefined;
}

/** The user's own values win. */
export function withTrustVariables(identity: GuestIdentity): GuestIdentity {
  return { ...identity, env: { ...VARIABLES, ...identity.env } };
}

/** A variable, so that it is saved with the guest, and its resumes and forks have nothing to do. */
export function trustMark(certificate: string): { BROOD_EGRESS_CA: string } {
  return { BROOD_EGRESS_CA: sha256(certificate).slice(0, 16) };
}

export async function installAuthority(
  certificate: string,
  run: RunInGuest,
  write: (path: string, text: string) => Promise<void>,
): Promise<void> {
  const install = (): ReturnType<RunInGuest> => run(busyboxScript(SCRIPT, [certificate]));
  let { exitCode, output } = await install();
  if (exitCode === NO_BUNDLE_STATUS) {
    // The variables would otherwise leave it trusting no other site.
    await write(BUNDLE, `${rootCertificates.join("\n")}\n`);
    ({ exitCode, output } = await install());
  }
  if (exitCode !== 0) throw new VmmError("invalid", `The guest cannot store it: ${JSON.stringify(output)}`);
}

/** Gives a snapshot other variables. Whether it trusts the authority is a fact about its disk, and so stays. */
export function withVariables(manifest: Manifest, { BROOD_EGRESS_CA: _, ...env }: Record<string, string>): Manifest {
  const { BROOD_EGRESS_CA } = manifest.defaults.env;
  return {
    ...manifest,
    defaults: { ...manifest.defaults, env: { ...env, ...BROOD_EGRESS_CA && { BROOD_EGRESS_CA } } },
  };
}
