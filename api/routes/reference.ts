/** The API's description of itself: the spec for programs, and a page for people that loads nothing from elsewhere. */
import { Hono } from "hono";
import { html, raw } from "hono/html";
import document from "../../openapi/generated/openapi.json" with { type: "json" };

/** Any node of the spec, with the keys that the page shows. */
interface Part {
  $ref?: string;
  name?: string;
  in?: string;
  description?: string;
  required?: boolean | string[];
  schema?: Part;
  content?: Record<string, Part>;
  type?: string | string[];
  format?: string;
  enum?: string[];
  items?: Part;
  oneOf?: Part[];
  properties?: Record<string, Part>;
  additionalProperties?: Part | boolean;
  "x-brood"?: boolean;
}

interface Operation extends Part {
  operationId: string;
  summary: string;
  tags: string[];
  security?: Record<string, unknown>[];
  parameters?: Part[];
  requestBody?: Part;
  responses: Record<string, Part>;
}

interface Spec {
  info: { title: string; description: string };
  tags: Part[];
  paths: Record<string, Record<string, Operation>>;
  components: Record<string, Record<string, Part>>;
}

type Markup = ReturnType<typeof html> | string;

const spec = document as unknown as Spec;

const LIMITS = ["default", "minimum", "maximum", "maxLength", "maxItems", "maxProperties", "pattern"];

const STYLE = `
  :root { color-scheme: light dark; --line: #8884; }
  body { font: 16px/1.5 system-ui, sans-serif; margin: 0; display: flex; }
  nav { position: sticky; top: 0; height: 100vh; overflow: auto; flex: 0 0 19rem; padding: 0 1rem; font-size: 14px; }
  nav a { display: block; color: inherit; text-decoration: none; }
  main { max-width: 56rem; min-width: 0; padding: 0 2rem; }
  section { border-top: 1px solid var(--line); padding-bottom: 1rem; }
  table { border-collapse: collapse; width: 100%; margin: .5rem 0; }
  td { border: 1px solid var(--line); padding: .2rem .6rem; vertical-align: top; }
  small { opacity: .7; font-weight: normal; }
  @media (max-width: 60rem) { nav { display: none; } }`;

export function referenceRoutes(): Hono {
  return new Hono()
    .get("/openapi.json", (c) => c.json(document))
    .get(
      "/docs",
      (c) => c.html(page(), 200, { "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'" }),
    );
}

// dprint-ignore
function page(): Markup {
  const operations = Object.entries(spec.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, request: `${method.toUpperCase()} ${path}` }))
  );
  const groups = spec.tags.map((tag) => ({ ...tag, members: operations.filter(({ tags }) => tags[0] === tag.name) }));
  return html`<!doctype html>
    <html lang="en">
    <meta charset="utf-8">
    <meta name="viewport" content="width=device-width">
    <title>${spec.info.title} API</title>
    <style>${raw(STYLE)}</style>
    <nav>${groups.map(({ name, members }) => html`
      <h4>${name}</h4>${members.map(({ operationId, summary }) => html`<a href="#${operationId}">${summary}</a>`)}`)}
    </nav>
    <main>
      <h1>${spec.info.title} API</h1>
      <p>${prose(spec.info)} The spec is at <a href="openapi.json">/openapi.json</a>.</p>
      ${groups.map((group) => html`
        <h2>${group.name}</h2><p>${prose(group)}</p>${group.members.map((each) => operationSection(each.request, each))}`)}
      <h2>schemas</h2>
      ${Object.entries(spec.components.schemas).map(([name, schema]) => schemaSection(name, schema))}
    </main>`;
}

// dprint-ignore
function operationSection(request: string, operation: Operation): Markup {
  const { security, requestBody } = operation;
  const access = !security ? "" : security.length === 0 ? "no key needed" : "admin key";
  const parameters = (operation.parameters ?? []).map(resolve);
  return html`<section id="${operation.operationId}">
    <h3>${operation.summary}</h3>
    <p><code><b>${request}</b></code> <small>${access}</small></p>
    <p>${prose(operation)}</p>
    <table>
      ${parameters.map((each) => row(`${each.name} (${each.in})`, each, each.required === true))}
      ${requestBody ? row("body", requestBody, requestBody.required === true) : ""}
    </table>
    <table>${Object.entries(operation.responses).map(([status, response]) => row(status, resolve(response)))}</table>
  </section>`;
}

// dprint-ignore
function schemaSection(name: string, schema: Part): Markup {
  const required = Array.isArray(schema.required) ? schema.required : [];
  return html`<section id="${name}">
    <h3>${name}</h3>
    <p>${schema.properties ? "" : typeOf(schema)} ${prose(schema)}</p>
    <table>${Object.entries(schema.properties ?? {}).map(([field, part]) => row(field, part, required.includes(field)))}</table>
  </section>`;
}

// dprint-ignore
function row(name: string, part: Part, required = false): Markup {
  const schema = part.schema ?? Object.values(part.content ?? {})[0]?.schema ?? part;
  return html`<tr>
    <td><code>${name}</code> <small>${required ? "required" : ""}</small></td><td>${typeOf(schema)}</td><td>${prose(part)}</td>
  </tr>`;
}

// dprint-ignore
function typeOf(schema: Part): Markup {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return html`<a href="#${name}">${name}</a>`;
  if (schema.oneOf) return html`one of ${schema.oneOf.map((choice) => html`${typeOf(choice)} `)}`;
  const limits = Object.entries(schema).filter(([key]) => LIMITS.includes(key)).map((limit) => limit.join(" "));
  const element = schema.items ?? schema.additionalProperties;
  const type = typeof element === "object"
    ? html`${schema.items ? "array" : "map"} of ${typeOf(element)}`
    : schema.format ?? (schema.enum ?? [schema.type].flat()).join(" | ");
  return html`${type} <small>${limits.join(", ")}</small>`;
}

// dprint-ignore
function prose(part: Part): Markup {
  const spans = (part.description ?? "").split("`").map((text, index) => index % 2 ? html`<code>${text}</code>` : text);
  return html`${spans} ${part["x-brood"] ? html`<small>Not in E2B's API.</small>` : ""}`;
}

function resolve(part: Part): Part {
  const [, , kind, name] = part.$ref?.split("/") ?? [];
  return name ? spec.components[kind][name] : part;
}
