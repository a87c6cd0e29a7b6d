/** The terms in which the tables say how a guard is removed, and which test must notice. */

/** `text` occurs exactly once in `file`, whose path starts at the repository's root. */
export interface Edit {
  file: string;
  text: string;
  replacement: string;
}

export interface Test {
  file: string;
  /** Parts of its full name, in order. */
  nameParts: string[];
}

export interface Guard {
  name: string;
  /** More than one where a second layer would hide the loss of the first. */
  edits: Edit[];
  test: Test;
}

export function swap(file: string, text: string, replacement: string): Edit {
  return { file, text, replacement };
}

export function cut(file: string, text: string): Edit {
  return swap(file, text, "");
}

/** For a condition under which something is refused. */
export function never(file: string, condition: string): Edit {
  return swap(file, condition, "false");
}

/** `suite` stands for `test/<suite>.test.ts`. In `testName`, ` ... ` stands for any text. */
export function caughtBy(suite: string, testName: string, guards: Record<string, Edit | Edit[]>): Guard[] {
  const test = { file: `test/${suite}.test.ts`, nameParts: testName.split(" ... ") };
  return Object.entries(guards).map(([name, edits]) => ({ name, edits: [edits].flat(), test }));
}
