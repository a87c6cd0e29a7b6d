import type { Runtime } from "node:inspector";
import { Session } from "node:inspector/promises";
import { Module } from "node:module";
import { asScript, IMPORT } from "./module-syntax.ts";

const RECEIVE = "__receive";

/** Gives cells what a CommonJS file in the working directory would have. */
function provideModuleScope(filename: string): void {
  const module = new Module(filename) as Module & { _compile(code: string, filename: string): void };
  const lookUp = Module as unknown as { _nodeModulePaths(directory: string): string[] };
  Object.assign(module, { filename, paths: lookUp._nodeModulePaths(module.path) });
  module._compile(
    `require.main = module;
    Object.assign(globalThis, { require, module, exports, __filename, __dirname });
    const meta = { url: require("node:url").pathToFileURL(__filename).href, filename: __filename, dirname: __dirname };
    const value = Object.assign((name, options) => import(name, options), { meta });
    Object.defineProperty(globalThis, "${IMPORT}", { value });`,
    filename,
  );
}

/** Runs code as a browser's console does: with top-level `await`, and free to declare a name again. */
export function evaluator(filename: string): (code: string, name: string) => Promise<unknown> {
  provideModuleScope(filename);
  const inspector = new Session();
  inspector.connect();
  let received: unknown;
  Object.defineProperty(globalThis, RECEIVE, { value: (value: unknown) => void (received = value) });
  const receiver = inspector.post("Runtime.evaluate", { expression: RECEIVE });

  return async (code, name) => {
    const request = { expression: `${asScript(code)}\n//# sourceURL=${name}`, replMode: true, objectGroup: name };
    const { result, exceptionDetails } = await inspector.post(
      "Runtime.evaluate",
      request as Runtime.EvaluateParameterType,
    );
    // The inspector only describes a value. Passing that to a function gives the value itself.
    await inspector.post("Runtime.callFunctionOn", {
      objectId: (await receiver).result.objectId,
      functionDeclaration: "function (value) { this(value); }",
      arguments: [exceptionDetails?.exception ?? result],
    });
    inspector.post("Runtime.releaseObjectGroup", { objectGroup: name });
    if (exceptionDetails) throw received;
    return received;
  };
}
