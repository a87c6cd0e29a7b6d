import { createPrivateKey, X509Certificate } from "node:crypto";
import type { Logger } from "pino";
import { messageOf } from "../../vmm/sys/errors.ts";
import { runPeriodically } from "../../vmm/sys/periodic.ts";

const RELOAD_EVERY_MS = 5_000;

export interface TlsFiles {
  /** PEM: the server's certificate, then any intermediates. */
  certFile: string;
  keyFile: string;
}

export interface Certificate {
  cert: string;
  key: string;
  leaf: X509Certificate;
}

/** Reads a certificate and its key, and names what is wrong with them now rather than at each client's handshake. */
export async function readCertificate({ certFile, keyFile }: TlsFiles): Promise<Certificate> {
  const [cert, leaf] = await readPem("certificate", certFile, (pem) => new X509Certificate(pem));
  const [key, privateKey] = await readPem("key", keyFile, createPrivateKey);
  if (!leaf.checkPrivateKey(privateKey)) {
    throw new Error(`The TLS key ${keyFile} does not belong to the certificate ${certFile}`);
  }
  if (Date.parse(leaf.validTo) < Date.now()) {
    throw new Error(`The TLS certificate ${certFile} expired on ${leaf.validTo}`);
  }
  return { cert, key, leaf };
}

/** Hands over each renewal of the files. While they are unreadable or do not match, the last good pair stays in use. */
export function watchCertificate(
  files: TlsFiles,
  current: Certificate,
  log: Logger,
  onRenewal: (renewed: Certificate) => void,
): AsyncDisposable {
  return runPeriodically("reload the TLS certificate", RELOAD_EVERY_MS, log, async () => {
    const found = await readCertificate(files);
    if (found.cert === current.cert) return;
    onRenewal(found);
    current = found;
    log.info({ validTo: found.leaf.validTo }, "Loaded a new TLS certificate");
  });
}

export function coversSandboxHosts({ leaf }: Certificate, domainName: string): boolean {
  return leaf.subjectAltName?.toLowerCase().split(", ").includes(`dns:*.${domainName}`) ?? false;
}

async function readPem<T>(what: string, path: string, parse: (pem: string) => T): Promise<[string, T]> {
  try {
    const pem = await Deno.readTextFile(path);
    return [pem, parse(pem)];
  } catch (cause) {
    throw new Error(`Cannot read a TLS ${what} in PEM form from ${path}: ${messageOf(cause)}`, { cause });
  }
}
