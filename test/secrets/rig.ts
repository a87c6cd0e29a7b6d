/** A server whose sandboxes reach the stand-in internet, and which trusts that internet's CA. */
import { afterAll, beforeAll } from "vitest";
import { serveApi } from "../support/api-site.ts";
import { sh } from "../support/guest.ts";
import { DNS_SERVER, PRIVATE_RANGE, startInternet } from "../support/internet.ts";
import { useServer } from "../support/server.ts";

export function useSecretServer(settings = {}) {
  const rig = {};
  beforeAll(async () => {
    rig.internet = await startInternet();
    rig.site = serveApi(rig.internet);
  });
  afterAll(() => rig.internet.stop());
  rig.server = useServer(() => ({
    BROOD_DNS_SERVERS: DNS_SERVER,
    BROOD_DENIED_RANGES: PRIVATE_RANGE,
    NODE_EXTRA_CA_CERTS: rig.internet.certificate.caFile,
    ...settings,
  }), { killAfterEach: true });
  /** The headers that the site gets from a request of that sandbox. */
  rig.headersFrom = async (sandbox, options = "") => {
    await sh(sandbox, `curl -sSf ${options} https://api.test/`);
    return rig.site.requests.pop().headers;
  };
  return rig;
}

export const withHeaders = (headers) => ({ rules: { "api.test": [{ transform: { headers } }] } });
