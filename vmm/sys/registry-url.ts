import { VmmError } from "./errors.ts";

export interface Mirror {
  registry: string;
  url: URL;
}

export function parseRegistryUrl(text: string): URL {
  const url = URL.parse(text.includes("://") ? text : `https://${text}`);
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new VmmError("invalid", "A registry is given as host[:port] or as an HTTP URL, without credentials");
  }
  return url;
}

/** `registry=URL`, or a URL alone for Docker Hub. */
export function parseMirror(text: string): Mirror {
  const [, registry = "docker.io", url] = /^(?:([^=/]+)=)?(.*)$/s.exec(text)!;
  return { registry, url: parseRegistryUrl(url) };
}
