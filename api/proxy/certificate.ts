import { createPrivateKey, X509Certificate } from "node:crypto";
import { messageOf } from "../../vmm/errors.ts";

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
