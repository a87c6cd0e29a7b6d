import process from "node:process";

/** apt reads only the lower-case variables, and Debian's archive is plain HTTP. `HTTPS_PROXY` alone is to do for both. */
export function aptProxyVariables(env: Record<string, string | undefined> = process.env): Record<string, string> {
  const httpsProxy = env.https_proxy ?? env.HTTPS_PROXY;
  const variables = {
    https_proxy: httpsProxy,
    http_proxy: env.http_proxy ?? env.HTTP_PROXY ?? httpsProxy,
    no_proxy: env.no_proxy ?? env.NO_PROXY,
  };
  return Object.fromEntries(Object.entries(variables).flatMap(([name, value]) => value ? [[name, value]] : []));
}
