/** The sizes of what clients and registries send. */
import { caughtBy, cut, never, swap } from "../guard.ts";

const CREATE = "api/sandboxes/create.ts";
const CHECKS = "openapi/request-checks.ts";
const SCHEMAS = "openapi/generated/routes.ts";
const BUILDS = "api/routes/builds.ts";
const IMAGE = "vmm/images/image.ts";
const LSMT = "vmm/layers/lsmt.ts";
const ZFILE = "vmm/remote/zfile/format.ts";

export default [
  caughtBy("api/sandboxes", "errors ... is refused by name", {
    "a request's body": swap("api/app.ts", "maxSize: MAX_BODY_BYTES", "maxSize: Infinity"),
    "the bytes of metadata": cut(CREATE, "checkSize(\"metadata\", metadata, MAX_METADATA_BYTES);"),
    "the bytes of variables": cut(CREATE, "checkSize(\"envVars\", envVars, MAX_VARIABLES_BYTES);"),
  }),
  caughtBy("spec/routes", "create refuses", {
    "a body's depth": never(CHECKS, "path.length >= MAX_JSON_DEPTH"),
    "the entries of metadata": cut(SCHEMAS, ".refine(...atMostEntries(256))"),
    "the entries of variables": cut(SCHEMAS, ".refine(...atMostEntries(1024))"),
  }),
  caughtBy("spec/routes", "is refused just past its limit", {
    "a fork's children": swap(SCHEMAS, "count: z.int().min(1).max(100)", "count: z.int()"),
    "a timeout": swap(SCHEMAS, "TimeoutSchema = z.int().min(0).max(315360000)", "TimeoutSchema = z.int()"),
    "a sandbox's vCPUs": swap(SCHEMAS, "CpuCountSchema = z.int().min(1).max(32)", "CpuCountSchema = z.int()"),
    "a build's steps": swap(SCHEMAS, "z.array(TemplateStepSchema).max(1000)", "z.array(TemplateStepSchema)"),
  }),
  caughtBy("proxy/listener", "a malformed request gets 400", {
    "a request's headers": swap("api/listener.ts", "maxHeaderSize: limits.headerBytes", "maxHeaderSize: 2 ** 24"),
  }),
  caughtBy("network/parsers", "denyOut takes no domain", {
    "the entries of a policy": never("vmm/network/egress-policy.ts", "length > MAX_POLICY_ENTRIES"),
  }),
  caughtBy("network/parsers", "is not awaited for ever", {
    "the opening of a connection": never("vmm/network/server-name.ts", "bytes.length >= MAX_OPENING_BYTES"),
  }),
  caughtBy("builds/protocol", "an upload URL is good for one hash of one template", {
    "an upload, by its declared length": never(BUILDS, "Number(c.req.header(\"Content-Length\")) > maxUploadBytes"),
    "an upload, as it arrives": never(BUILDS, "(sizeBytes += chunk.length) > maxUploadBytes"),
  }),
  caughtBy("builds/steps", "variables cannot grow without bound", {
    "a variable's expansion": swap("api/builds/variables.ts", "> MAX_EXPANDED_LENGTH", "> Infinity"),
    "a template's variables": swap("api/builds/steps.ts", "<= MAX_ENV_BYTES", "<= Infinity"),
  }),
  caughtBy("builds/steps", "a flood of output is cut short", {
    "a build's log": swap("api/builds/log.ts", "<= MAX_OUTPUT_LINES", "<= Infinity"),
  }),
  caughtBy("builds/builder", "builds waiting", {
    "a team's waiting builds": swap("api/builds/builder.ts", "< MAX_WAITING_JOBS", "< Infinity"),
  }),
  caughtBy("builds/builder", "a build is ended at its time limit", {
    "a build's time": swap("api/builds/builder.ts", "controller.abort(tooLong)", "{}"),
  }),
  caughtBy("images/registry", "a token server's long answer", {
    "a token server's answer": swap("vmm/images/registry/session.ts", "body, MAX_SMALL_BODY_BYTES", "body, Infinity"),
  }),
  caughtBy("images/registry", "a bad answer is refused", {
    "a manifest": swap(IMAGE, "chunks, MAX_DOCUMENT_BYTES", "chunks, Infinity"),
    "a layer's download": swap("vmm/images/registry/pull.ts", "limited(body, size,", "limited(body, Infinity,"),
    "redirects": swap("vmm/images/registry/session.ts", "redirects <= MAX_REDIRECTS", "true"),
  }),
  caughtBy("images/registry", "an image with too many layers is refused", {
    "an image's layers": never(IMAGE, "layerCount > MAX_IMAGE_LAYERS"),
  }),
  caughtBy("images/registry", "is refused by its description", {
    "a layer's declared size": never(IMAGE, "blob.size > MAX_LAYER_BYTES"),
    "an image's variables": swap(IMAGE, "> MAX_ENV_BYTES", "> Infinity"),
    "the nesting of indexes": swap(IMAGE, "depth <= MAX_INDEX_DEPTH", "true"),
  }),
  caughtBy("images/unpack", "a decompression bomb stops at the limit", {
    "a decompressed layer": swap("vmm/images/unpack/main.ts", "job.maxUncompressedBytes", "Infinity"),
  }),
  caughtBy("images/convert", "twice its disk's size", {
    "a decompressed layer, by its disk": swap("vmm/images/convert.ts", "2 * sizeBytes", "2 ** 50"),
    "a disk": never("vmm/images/convert.ts", "sizeBytes > MAX_IMAGE_BYTES"),
  }),
  caughtBy("images/unpack", "a layer is refused ... over 1 MiB", {
    "a tar entry's extensions": swap("vmm/images/unpack/tar-reader.ts", "> MAX_EXTENSION_BYTES", "> Infinity"),
  }),
  caughtBy("layers/format", "is refused unread if it claims", {
    "a layer's index": swap(LSMT, "if (entries > MAX_INDEX_ENTRIES) throw", "if (false) throw"),
    "a layer's image": never(LSMT, "sizeBytes > MAX_IMAGE_BYTES"),
  }),
  caughtBy("storage/daemon", "bad calls are refused", {
    "the layers of a stack": never("vmm/layers/shared-stacks.ts", "layers.length > MAX_STACK_LAYERS"),
  }),
  caughtBy("storage/disk-model", "would make the sealed index too large", {
    "a disk's scattered writes": never("vmm/layers/block-table.ts", "runs > this.maxRuns"),
  }),
  caughtBy("remote/zfile", "a trailer that claims", {
    "a compressed layer's index": never(ZFILE, "blockCount > MAX_BLOCKS"),
    "a compressed layer's blocks": never(ZFILE, "blockBytes > MAX_BLOCK_BYTES"),
  }),
];
