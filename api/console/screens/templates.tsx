import type { JSX } from "preact";
import { Link } from "wouter-preact";
import { navigate } from "wouter-preact/use-browser-location";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { optionalNumber, size } from "../format.ts";
import { Action, ask, askToConfirm, Field } from "../parts/actions.tsx";
import { Card, Loaded, Page, SandboxLink, State, Table, Time } from "../parts/page.tsx";
import { usePage } from "../parts/paging.tsx";
import { askToCreate } from "../sandbox/lifecycle.tsx";
import { api } from "../session.ts";

export function Templates(): JSX.Element {
  const [templates, templatePager] = usePage((query) => api.GET("/v2/templates", { params: { query } }));
  const [snapshots, snapshotPager] = usePage((query) => api.GET("/snapshots", { params: { query } }));
  const actions = (
    <>
      <Action run={askForDockerfile}>From a Dockerfile</Action>
      <Action kind="primary" run={askForImage}>From an image</Action>
    </>
  );
  return (
    <Page title="Templates" actions={actions}>
      <Loaded from={templates}>
        {(rows) => (
          <Table
            rows={rows}
            empty="There is no template."
            columns={{
              Name: ({ templateID, names }) => <Link href={`/templates/${templateID}`}>{names[0] ?? templateID}</Link>,
              Build: ({ buildStatus }) => <State of={buildStatus} />,
              Size: size,
              Starts: ({ spawnCount }) => spawnCount,
              Changed: ({ updatedAt }) => <Time at={updatedAt} />,
              Actions: ({ templateID, names }) => (
                <Action run={() => askToCreate(names[0] ?? templateID)}>Start</Action>
              ),
            }}
          />
        )}
      </Loaded>
      {templatePager}
      <Card title="Snapshots" actions={snapshotPager}>
        <Loaded from={snapshots}>
          {(rows) => (
            <Table
              rows={rows}
              empty="No snapshot has been taken."
              columns={{
                Snapshot: ({ snapshotID }) => <code>{snapshotID}</code>,
                Of: ({ sandboxID }) => sandboxID && <SandboxLink id={sandboxID} />,
                Taken: ({ createdAt }) => <Time at={createdAt} />,
                Actions: ({ snapshotID }) => (
                  <>
                    <Action run={() => askToCreate(snapshotID)}>Start</Action>
                    <Action kind="danger" run={() => askToDelete(snapshotID, snapshotID)}>Delete</Action>
                  </>
                ),
              }}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

export function askToDelete(templateID: string, name: string): void {
  askToConfirm("Delete", name, "No sandbox can start from it again. Those that did go on.", async () => {
    await unwrap(api.DELETE("/templates/{templateID}", { params: { path: { templateID } } }));
    navigate("/console/templates");
  });
}

function askForImage(): void {
  const source = <Field label="Image" name="source" placeholder="python:3.12" required />;
  askToBuild("Template from an image", source, (image) => ({ fromImage: image.trim() }));
}

function askForDockerfile(): void {
  const source = (
    <>
      <label>
        Dockerfile<textarea name="source" rows={8} spellcheck={false} required />
      </label>
      <p class="dim">
        For one that copies files of yours, use <code>brood build</code>.
      </p>
    </>
  );
  askToBuild("Template from a Dockerfile", source, (dockerfile) => ({ fromDockerfile: { dockerfile } }));
}

function askToBuild(
  title: string,
  source: JSX.Element,
  recipeOf: (source: string) => Schemas["TemplateBuildStartV2"],
): void {
  ask({
    title,
    verb: "Build",
    body: (
      <>
        <Field label="Name" name="name" required />
        {source}
        <Field label="vCPUs" name="cpus" type="number" min={1} placeholder="The default" />
        <Field label="Memory in MiB" name="memory" type="number" min={128} placeholder="The default" />
      </>
    ),
    async run({ name, source, cpus, memory }) {
      const body = { name: name.trim(), cpuCount: optionalNumber(cpus), memoryMB: optionalNumber(memory) };
      const { templateID, buildID } = await unwrap(api.POST("/v3/templates", { body }));
      const params = { path: { templateID, buildID } };
      await unwrap(api.POST("/v2/templates/{templateID}/builds/{buildID}", { params, body: recipeOf(source) }));
      navigate(`/console/templates/${templateID}`);
    },
  });
}
