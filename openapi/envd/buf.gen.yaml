# `npm run generate:envd`. Paths start at the repository's root.
version: v2
inputs:
  - directory: openapi/envd
plugins:
  - local: protoc-gen-es
    out: openapi/generated
    opt: [target=ts, import_extension=ts, json_types=true]
