/// <reference lib="dom" />
/// <reference lib="dom.iterable" />
import { render } from "preact";
import { App } from "./app.tsx";
import { followServer } from "./live.ts";
import { signInWithLink } from "./session.ts";

addEventListener("hashchange", signInWithLink);
await signInWithLink();
followServer();
render(<App />, document.body);
