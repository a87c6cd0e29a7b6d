/** Only type-checked, by js-sdk.unit.test.ts: it compiles if Brood's API can stand in for the one the SDK expects. */
import type { paths as TheirPaths } from "e2b";
import type { paths as OurPaths } from "../../openapi/client.ts";

type Method = "get" | "put" | "post" | "patch" | "delete";
type Json<Part> = NonNullable<Part> extends { content: { "application/json": infer Body } } ? Body : unknown;
type Request<Operation> = Operation extends { requestBody?: infer Part } ? Json<Part> : never;
type Query<Operation> = Operation extends { parameters: { query?: infer Part } } ? NonNullable<Part> : never;
type Responses<Operation> = Operation extends { responses: infer All } ? All : never;

/** What the SDK's types describe, but none of its code calls. */
type Uncalled =
  | `/teams${string}`
  | `/unstable/${string}`
  | "/default-templates"
  | `/templates/{templateID}/tags/${string}`;

/** The fields that they may send and we would refuse as unknown. */
type UnknownFields<Theirs, Ours> = Theirs extends object ? Exclude<keyof Theirs, keyof Ours> : never;

type RequestFault<Theirs, Ours> = [UnknownFields<Theirs, Ours>] extends [never]
  ? (Theirs extends Ours ? never : "request")
  : UnknownFields<Theirs, Ours>;

/** The state `ended` is shown only to a request that asks for it, which no SDK's does. */
type Unasked<Body> = Body extends (infer Item)[] ? Unasked<Item>[]
  : Body extends { state: string } ? Omit<Body, "state"> & { state: Exclude<Body["state"], "ended"> }
  : Body;

type ResponseFault<Theirs, Ours> = {
  [Status in keyof Theirs & (200 | 201 | 202 | 204)]: Status extends keyof Ours
    ? (Unasked<Json<Ours[Status]>> extends Json<Theirs[Status]> ? never : Status)
    : Status;
}[keyof Theirs & (200 | 201 | 202 | 204)];

type OperationFault<Theirs, Ours> = [Theirs] extends [undefined] ? never
  : [Ours] extends [undefined] ? "missing"
  :
    | RequestFault<Query<Theirs>, Query<Ours>>
    | RequestFault<Request<Theirs>, Request<Ours>>
    | ResponseFault<Responses<Theirs>, Responses<Ours>>;

type Faults = {
  [Path in Exclude<keyof TheirPaths, Uncalled>]: Path extends keyof OurPaths ? {
      [M in Method]: `${M} ${Path}: ${OperationFault<TheirPaths[Path][M], OurPaths[Path][M]> & (string | number)}`;
    }[Method]
    : `${Path}: missing`;
}[Exclude<keyof TheirPaths, Uncalled>];

/** The compiler's error lists the faults. */
export const faults: Record<Faults, true> = {};

/** Shows that the comparison can fail. */
export const refusedField: RequestFault<{ a: 1; b?: 1 }, { a: 1 }> = "b";
export const droppedField: ResponseFault<
  { 200: { content: { "application/json": { a: 1 } } } },
  { 200: { content: { "application/json": { a?: 1 } } } }
> = 200;
