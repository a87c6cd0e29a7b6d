/** What every screen is made of. */
import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";
import { Link } from "wouter-preact";
import type { Loading } from "../live.ts";

interface Titled {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

export function Page({ title, state, actions, children }: Titled & { state?: string }): JSX.Element {
  useEffect(() => void (document.title = `${title} · Brood`), [title]);
  return (
    <>
      <header>
        <h1>{title}</h1>
        {state && <State of={state} />}
        <div class="actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

export function Card({ title, actions, children }: Titled): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

export function Loaded<Data>(
  { from: { data, error }, children }: { from: Loading<Data>; children: (data: Data) => ComponentChildren },
): JSX.Element {
  return (
    <>
      {error && <p class="failure" role="alert">{error}</p>}
      {data !== undefined ? children(data) : !error && <p class="empty" aria-busy>Loading…</p>}
    </>
  );
}

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="empty">{children}</p>;
}

interface TableProps<Row> {
  rows: Row[];
  empty: string;
  /** By heading. The headings `Select` and `Actions` are for screen readers only. */
  columns: Record<string, (row: Row) => ComponentChildren>;
}

export function Table<Row>({ rows, empty, columns }: TableProps<Row>): JSX.Element {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const cells = Object.entries(columns);
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {cells.map(([name]) => (
              <th key={name} data-column={name}>
                <span>{name}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <tr key={at}>{cells.map(([name, cell]) => <td key={name} data-column={name}>{cell(row)}</td>)}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Facts({ of }: { of: Record<string, ComponentChildren> }): JSX.Element {
  const known = Object.entries(of).filter(([, value]) => value);
  return (
    <dl>
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** The first tab is at `base` itself. */
export function Tabs(
  { base, current = "", of }: { base: string; current?: string; of: Record<string, ComponentChildren> },
): JSX.Element {
  const tabs = Object.entries(of).map(([name, body], at) => ({ name, body, path: at ? name.toLowerCase() : "" }));
  return (
    <>
      <nav class="tabs" aria-label="Tabs">
        {tabs.map(({ name, path }) => (
          <Link key={name} href={path ? `${base}/${path}` : base} aria-current={path === current && "page"}>
            {name}
          </Link>
        ))}
      </nav>
      {tabs.find(({ path }) => path === current)?.body ?? <Empty>There is no such tab.</Empty>}
    </>
  );
}

export function State({ of }: { of: string }): JSX.Element {
  return <span class="state" data-state={of}>{of.replaceAll("_", " ")}</span>;
}

export function Time({ at }: { at?: string | null }): JSX.Element | null {
  if (!at) return null;
  const date = new Date(at);
  const isToday = date.toDateString() === new Date().toDateString();
  return <time dateTime={at} title={at}>{isToday ? date.toLocaleTimeString() : date.toLocaleString()}</time>;
}

export function Labels({ of = {} }: { of?: Record<string, string> }): JSX.Element {
  const labels = Object.entries(of).map((pair) => pair.join("="));
  return <>{labels.map((label) => <span key={label} class="label" title={label}>{label}</span>)}</>;
}

export function SandboxLink({ id }: { id: string }): JSX.Element {
  return <Link class="id" href={`/sandboxes/${id}`}>{id}</Link>;
}
