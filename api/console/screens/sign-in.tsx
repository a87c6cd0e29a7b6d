import type { JSX } from "preact";
import { Field, Form } from "../parts/actions.tsx";
import { signedOutBecause, signIn } from "../session.ts";

export function SignIn(): JSX.Element {
  return (
    <main class="sign-in card">
      <h1 class="brand">Brood</h1>
      {signedOutBecause.value && <p class="failure" role="alert">{signedOutBecause.value}</p>}
      <Form verb="Sign in" run={({ key }) => signIn(key)}>
        <Field label="API key" name="key" type="password" required autofocus />
      </Form>
      <p class="dim">
        Or run <code>brood console</code> for a link. The key is not kept in the browser.
      </p>
    </main>
  );
}
