import { run } from "../../vmm/sys/run.ts";

/** A private CA in `directory`, and a certificate from it for `names`. */
export async function issueCertificate(directory, names) {
  const files = { caFile: `${directory}/ca.pem`, certFile: `${directory}/cert.pem`, keyFile: `${directory}/key.pem` };
  const request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2".split(" ");
  const caKey = `${directory}/ca-key.pem`;
  await run([
    ...request,
    ...["-subj", "/CN=Brood test CA", "-addext", "keyUsage=keyCertSign", "-keyout", caKey, "-out", files.caFile],
  ]);
  await run([
    ...request,
    ...["-subj", "/CN=Brood test server", "-CA", files.caFile, "-CAkey", caKey],
    ...["-addext", "basicConstraints=CA:FALSE", "-addext", `subjectAltName=${names.map((name) => `DNS:${name}`)}`],
    ...["-keyout", files.keyFile, "-out", files.certFile],
  ]);
  return files;
}
