import type { JSX } from "preact";
import { Link, Route, Router, Switch, useLocation } from "wouter-preact";
import type { Schemas } from "../../openapi/client.ts";
import { isServerAway } from "./live.ts";
import { Action, Dialog, Notice } from "./parts/actions.tsx";
import { Empty, Loaded, Page } from "./parts/page.tsx";
import { Admin } from "./screens/admin.tsx";
import { ForkTree } from "./screens/fork-tree.tsx";
import { Overview, useSamples } from "./screens/overview.tsx";
import { Sandbox } from "./screens/sandbox.tsx";
import { Sandboxes } from "./screens/sandboxes.tsx";
import { Secrets } from "./screens/secrets.tsx";
import { SignIn } from "./screens/sign-in.tsx";
import { Template } from "./screens/template.tsx";
import { Templates } from "./screens/templates.tsx";
import { Volumes } from "./screens/volumes.tsx";
import { Webhooks } from "./screens/webhooks.tsx";
import { chooseTeam, chosenTeam, signOut, token } from "./session.ts";

const SECTIONS = ["Overview", "Sandboxes", "Templates", "Volumes", "Secrets", "Webhooks"];

export function App(): JSX.Element {
  return (
    <Router base="/console">{token.value ? <SignedIn key={token.value + chosenTeam.value} /> : <SignIn />}</Router>
  );
}

function SignedIn(): JSX.Element {
  const overview = useSamples();
  return (
    <div class="frame">
      <Navigation caller={overview.data?.at(-1)} />
      <main>
        {isServerAway.value && <p class="banner" role="status">The server is not answering. Trying again…</p>}
        <Switch>
          <Route path="/">
            <Loaded from={overview}>{(samples) => <Overview samples={samples} />}</Loaded>
          </Route>
          <Route path="/sandboxes">
            <Sandboxes />
          </Route>
          <Route path="/sandboxes/:id/tree">{({ id }) => <ForkTree key={id} id={id} />}</Route>
          <Route path="/sandboxes/:id/:tab?">{({ id, tab }) => <Sandbox key={id} id={id} tab={tab} />}</Route>
          <Route path="/templates">
            <Templates />
          </Route>
          <Route path="/templates/:id">{({ id }) => <Template key={id} id={id} />}</Route>
          <Route path="/volumes">
            <Volumes />
          </Route>
          <Route path="/secrets">
            <Secrets />
          </Route>
          <Route path="/webhooks">
            <Webhooks />
          </Route>
          <Route path="/admin/:tab?">{({ tab }) => <Admin tab={tab} />}</Route>
          <Route>
            <Page title="Not found">
              <Empty>The console has no such screen.</Empty>
            </Page>
          </Route>
        </Switch>
      </main>
      <Dialog />
      <Notice />
    </div>
  );
}

function Navigation({ caller }: { caller?: Schemas["Overview"] }): JSX.Element {
  const current = useLocation()[0].split("/")[1];
  return (
    <nav class="sections" aria-label="Sections">
      <strong class="brand">Brood</strong>
      {[...SECTIONS, ...caller?.admin ? ["Admin"] : []].map((name, at) => {
        const path = at === 0 ? "" : name.toLowerCase();
        return <Link key={name} href={`/${path}`} aria-current={path === current && "page"}>{name}</Link>;
      })}
      <footer>
        <span class="dim">
          Team <b>{caller?.team}</b>
        </span>
        {chosenTeam.value && <Action run={() => chooseTeam(null)}>Back to my team</Action>}
        <Action run={signOut}>Sign out</Action>
      </footer>
    </nav>
  );
}
