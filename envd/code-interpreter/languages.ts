import { TOOLS_MOUNT } from "../wire.ts";
import { BashKernel } from "./bash-kernel.ts";
import { FLUSHED, JupyterKernel, type JupyterLanguage } from "./jupyter-kernel.ts";
import type { Kernel } from "./kernel.ts";
import { NodeKernel } from "./node-kernel.ts";

const SCRIPTS = `${TOOLS_MOUNT}/code-interpreter`;

/** `preload` imports the slow libraries at once. That pays in the template's snapshot, where it is done only once. */
function python(preload: boolean): JupyterLanguage {
  return {
    command: (file) => ["python3", `${SCRIPTS}/kernel.py`, "-f", file],
    env: preload ? { BROOD_PRELOAD: "1" } : {},
    prologue: "get_ipython().brood.reseed()",
    changeEnvironment: (changes) => `get_ipython().brood.change_environment(${changes})`,
  };
}

/** Deno's own Jupyter kernel, from the tools drive, runs JavaScript and TypeScript alike. */
const DENO: JupyterLanguage = {
  command: (file) => [
    ...[`${TOOLS_MOUNT}/lib/ld-linux-x86-64.so.2`, "--library-path", `${TOOLS_MOUNT}/lib`],
    ...[`${TOOLS_MOUNT}/bin/deno`, "jupyter", "--kernel", "--conn", file],
  ],
  env: { DENO_NO_UPDATE_CHECK: "1" },
  prologue: "globalThis.require = (await import(\"node:module\")).createRequire(`${Deno.cwd()}/`); undefined",
  flush: `Deno.jupyter.broadcast("${FLUSHED}", {})`,
  changeEnvironment: (changes) =>
    `Object.entries(JSON.parse(${changes})).forEach(([k, v]) => v === null ? Deno.env.delete(k) : Deno.env.set(k, v))`,
};

export const LANGUAGES = ["python", "javascript", "typescript", "bash", "deno"] as const;
export type Language = typeof LANGUAGES[number];

const SHORT_NAMES = new Map([["js", "javascript"], ["ts", "typescript"]]);

export function languageNamed(name: string): Language | undefined {
  const fullName = SHORT_NAMES.get(name.toLowerCase()) ?? name.toLowerCase();
  return LANGUAGES.find((language) => language === fullName);
}

/** Programs written for the first release expect Deno of these two. A kernel's first cell shows whether this is one. */
export function languageOfCell(language: Language, code: string): Language {
  const needsDeno = /\bDeno\.\w|\b(from|import)\s*\(?\s*["'`](npm|jsr|https?):/.test(code);
  return needsDeno && (language === "javascript" || language === "typescript") ? "deno" : language;
}

export function startKernel(language: Language, cwd: string, preload: boolean): Kernel {
  switch (language) {
    case "python":
      return new JupyterKernel(python(preload), cwd);
    case "javascript":
    case "typescript":
      return new NodeKernel(`${SCRIPTS}/node-kernel.mjs`, cwd, language === "typescript");
    case "bash":
      return new BashKernel(`${SCRIPTS}/kernel.sh`, cwd);
    case "deno":
      return new JupyterKernel(DENO, cwd);
  }
}
