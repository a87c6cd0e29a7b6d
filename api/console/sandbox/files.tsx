import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { useSearchParams } from "wouter-preact";
import type { Schemas } from "../../../openapi/client.ts";
import { type EntryInfo, FileType } from "../../../openapi/generated/filesystem_pb.ts";
import { bytes, MIB } from "../format.ts";
import { Guest } from "../guest.ts";
import { useLoad } from "../live.ts";
import { Action, ask, Field, Form } from "../parts/actions.tsx";
import { Card, Empty, Loaded, Table } from "../parts/page.tsx";

const MAX_VIEW_BYTES = 2 * MIB;
const MAX_DOWNLOAD_BYTES = 512 * MIB;
const MAX_ENTRIES = 2000;

export function Files({ sandbox }: { sandbox: Schemas["SandboxDetail"] }): JSX.Element {
  const guest = useMemo(() => new Guest(sandbox), []);
  const [query, setQuery] = useSearchParams();
  const asked = query.get("path") ?? ".";
  const [uploads, setUploads] = useState(0);
  const found = useLoad(async () => (await guest.files.stat({ path: asked })).entry!, [asked, uploads], {
    isOnce: true,
  });
  const path = found.data?.path ?? asked;
  const open = (path: string): void => setQuery({ path });
  return (
    <>
      <div class="toolbar">
        <Action disabled={path === "/"} run={() => open(path.replace(/\/[^/]*$/, "") || "/")}>Up</Action>
        <Form key={path} verb="Open" run={(values) => open(values.path)}>
          <Field label="Path" name="path" defaultValue={path} required />
        </Form>
        {found.data?.type === FileType.DIRECTORY && (
          <Action run={() => askToUpload(guest, path, () => setUploads(uploads + 1))}>Upload</Action>
        )}
      </div>
      <Loaded from={found}>
        {({ type }) =>
          type === FileType.DIRECTORY
            ? <Directory key={path} {...{ guest, path, open }} />
            : <FileView key={path} {...{ guest, path }} />}
      </Loaded>
    </>
  );
}

function Directory({ guest, path, open }: { guest: Guest; path: string; open(path: string): void }): JSX.Element {
  const listing = useLoad(() => guest.files.listDir({ path, depth: 1 }), [], { isOnce: true });
  const isDirectory = ({ type }: EntryInfo): boolean => type === FileType.DIRECTORY;
  return (
    <Loaded from={listing}>
      {({ entries }) => (
        <>
          <Table
            rows={entries.slice(0, MAX_ENTRIES)}
            empty="This directory is empty."
            columns={{
              Name: (entry) => (
                <button type="button" class="link" onClick={() => open(entry.path)}>
                  {entry.name + (isDirectory(entry) ? "/" : "")}
                </button>
              ),
              Size: (entry) => !isDirectory(entry) && bytes(Number(entry.size)),
              Mode: ({ permissions }) => <code>{permissions}</code>,
              Owner: ({ owner }) => owner,
              Changed: ({ modifiedTime }) => new Date(Number(modifiedTime?.seconds) * 1000).toLocaleString(),
            }}
          />
          {entries.length > MAX_ENTRIES && <Empty>These are the first {MAX_ENTRIES} of {entries.length}.</Empty>}
        </>
      )}
    </Loaded>
  );
}

function FileView({ guest, path }: { guest: Guest; path: string }): JSX.Element {
  const name = path.split("/").at(-1)!;
  const content = useLoad(
    async () => {
      const blob = await guest.read(path, MAX_VIEW_BYTES);
      return { blob, text: await blob.text() };
    },
    [],
    { isOnce: true },
  );
  const download = async (): Promise<void> => {
    const href = URL.createObjectURL(await guest.read(path, MAX_DOWNLOAD_BYTES));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    URL.revokeObjectURL(href);
  };
  return (
    <Card title={name} actions={<Action run={download}>Download</Action>}>
      <Loaded from={content}>
        {({ blob, text }) => {
          if (/\.(png|jpe?g|gif|webp)$/i.test(name)) return <Picture {...{ blob, name }} />;
          return text.includes("\0") ? <Empty>This file is not text.</Empty> : <pre tabIndex={0}>{text}</pre>;
        }}
      </Loaded>
    </Card>
  );
}

function Picture({ blob, name }: { blob: Blob; name: string }): JSX.Element {
  const url = useMemo(() => URL.createObjectURL(blob), []);
  useEffect(() => () => URL.revokeObjectURL(url), []);
  return <img src={url} alt={name} />;
}

function askToUpload(guest: Guest, directory: string, onDone: () => void): void {
  let files: File[] = [];
  const choose = (event: JSX.TargetedEvent<HTMLInputElement>): void => void (files = [...event.currentTarget.files!]);
  ask({
    title: `Upload to ${directory}`,
    verb: "Upload",
    body: (
      <>
        <Field label="Files" type="file" multiple required onChange={choose} />
        <p class="dim">A file of the same name is replaced.</p>
      </>
    ),
    async run() {
      for (const file of files) await guest.write(`${directory}/${file.name}`, file);
      onDone();
    },
  });
}
