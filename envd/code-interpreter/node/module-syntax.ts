/** Cells run as scripts, so that their variables last. This lets them use the syntax of modules all the same. */
import { type AnyNode, type ImportDeclaration, parse } from "acorn";

/** The global that stands for the keyword: a function, with `meta`. */
export const IMPORT = "__import";

export function asScript(code: string): string {
  if (!/\b(import|export)\b/.test(code)) return code;
  // As a script, since a module would be held to strict mode.
  const options = { allowImportExportEverywhere: true, allowAwaitOutsideFunction: true };
  const edits = [...nodesOf(parse(code, { ecmaVersion: "latest", ...options }))].flatMap((node) => editOf(node, code));
  for (const { start, end, text } of edits.sort((a, b) => b.start - a.start)) {
    const lineBreaks = code.slice(start, end).replace(/[^\n]/g, "");
    code = code.slice(0, start) + text + lineBreaks + code.slice(end);
  }
  return code;
}

function* nodesOf(value: object): Generator<AnyNode> {
  if ("type" in value) yield value as AnyNode;
  for (const child of Object.values(value)) if (typeof child === "object" && child) yield* nodesOf(child);
}

function editOf(node: AnyNode, code: string): { start: number; end: number; text: string }[] {
  const { start, end } = node;
  switch (node.type) {
    case "ImportDeclaration":
      return [{ start, end, text: declarationsOf(node, code) }];
    case "ImportExpression":
    case "MetaProperty":
      return code.startsWith("import", start) ? [{ start, end: start + "import".length, text: IMPORT }] : [];
    // Nothing imports a cell, so its exports are plain declarations.
    case "ExportNamedDeclaration":
    case "ExportDefaultDeclaration":
      return [{ start, end: node.declaration?.start ?? end, text: ";" }];
    default:
      return [];
  }
}

function declarationsOf({ source, specifiers, attributes }: ImportDeclaration, code: string): string {
  const textOf = ({ start, end }: AnyNode): string => code.slice(start, end);
  const loaded = `await ${IMPORT}(${source.raw}, { with: { ${attributes.map(textOf)} } })`;
  const patterns = specifiers.map((specifier) => {
    if (specifier.type === "ImportNamespaceSpecifier") return specifier.local.name;
    return `{ ${
      specifier.type === "ImportSpecifier" ? textOf(specifier.imported) : "default"
    }: ${specifier.local.name} }`;
  });
  return `const ${(patterns.length > 0 ? patterns : ["{}"]).map((pattern) => `${pattern} = ${loaded}`)};`;
}
