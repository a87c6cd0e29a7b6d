/** Of a request's `extraBootArgs`, the kernel gets only the words with a prefix that the operator lists. */
export function allowedBootArguments(text: string, prefixes: readonly string[]): string[] {
  return text.split(/\s+/).filter((word) =>
    /^[\w./+=-]+$/.test(word) && prefixes.some((prefix) => word.startsWith(prefix))
  );
}
