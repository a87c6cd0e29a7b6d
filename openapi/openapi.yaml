# The source of truth for Brood's HTTP API. After a change, run `npm run generate`.
# Paths, field names and statuses follow E2B's API, so that its clients work unchanged; `x-brood` marks our additions.
# In a cluster, `x-brood-forward` says which node answers. Without it, the node that is asked does.
# `x-brood-stores` is refused beyond the quota of stored bytes, and `x-brood-all-teams` takes `X-Team: *`.
openapi: 3.1.0
info:
  title: Brood
  version: 0.1.0
  description: >-
    The control plane of Brood, a sandbox server for AI agents. It speaks the protocol that E2B (e2b.dev) designed, and
    adds rollback, cold starts from images, termination reasons and operator routes. Send an API key in `X-API-Key`.
    An admin key acts on another team by naming it in `X-Team`, and lists all teams' with `X-Team: *`.
    A request body with a field that is not listed here is refused, with the field's name.
  license: { name: MIT, identifier: MIT }
servers:
  - url: /
security:
  - apiKey: []
tags:
  - { name: sandboxes, description: "Create sandboxes, look at them and end them." }
  - { name: snapshots, description: "Pause, resume, snapshot, fork and roll back." }
  - { name: templates, description: "The catalogue of what sandboxes start from." }
  - { name: builds, description: "Build a template: request, upload, start, then poll." }
  - { name: volumes, description: "Data that outlives sandboxes." }
  - { name: secrets, description: "Credentials that sandboxes use in their requests, but never see." }
  - { name: events, description: "What happened, as a list, a stream or webhooks." }
  - { name: teams, description: "Usage, quotas and the console's sessions." }
  - { name: operations, description: "Health, and the routes that need an admin key." }

paths:
  /health:
    get:
      operationId: getHealth
      tags: [operations]
      summary: Check readiness
      security: []
      responses:
        "204": { description: A sandbox of `base` can be created. }
        default: &failure { $ref: "#/components/responses/Failure" }

  /v2/sandboxes:
    post:
      operationId: createSandboxV2
      x-brood-stores: true
      x-brood-forward: &placed { to: best-node, templateField: templateID }
      tags: [sandboxes]
      summary: Create a sandbox
      description: Restores the snapshot of a template. The sandbox is ready for commands when the answer arrives.
      parameters:
        - &idempotencyKey { $ref: "#/components/parameters/idempotencyKey" }
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/NewSandboxV2" } } }
      responses: &createResponses
        "201":
          description: The new sandbox.
          content: &sandbox { application/json: { schema: { $ref: "#/components/schemas/Sandbox" } } }
        "404": &notFound { $ref: "#/components/responses/NotFound" }
        "409": &conflict { $ref: "#/components/responses/Conflict" }
        "429": &busy { $ref: "#/components/responses/Busy" }
        default: *failure
    get:
      operationId: listSandboxesV2
      x-brood-all-teams: true
      tags: [sandboxes]
      summary: List running and paused sandboxes, or those that ended
      parameters:
        - &metadataFilter { $ref: "#/components/parameters/metadataFilter" }
        - name: state
          in: query
          description: Keep sandboxes in these states, separated by commas. Without it, none that ended is listed.
          explode: false
          schema: { $ref: "#/components/schemas/SandboxStateList" }
        - name: order
          in: query
          description: By start time.
          schema: { type: string, enum: [asc, desc], default: desc }
        - name: startedAfter
          in: query
          description: Keep sandboxes that started at this time or later.
          schema: &time { type: string, format: date-time }
        - name: template
          in: query
          description: Keep sandboxes of the template with this id or name.
          schema: &reference { type: string, minLength: 1, maxLength: 512 }
        - { name: parentSandboxID, in: query, description: Keep the forks of this sandbox., schema: *reference }
        - name: reason
          in: query
          description: Keep the sandboxes that ended for these reasons, separated by commas.
          explode: false
          schema: { $ref: "#/components/schemas/EndReasonList" }
        - { name: search, in: query, description: "Keep those with this text in their id, their template's name or their metadata.", schema: *reference }
        - &nextToken { $ref: "#/components/parameters/nextToken" }
        - &limit { $ref: "#/components/parameters/limit" }
      responses:
        "200":
          description: One page.
          headers: &pageHeaders { X-Next-Token: { $ref: "#/components/headers/NextToken" } }
          content: &listedSandboxes
            application/json: { schema: { type: array, items: { $ref: "#/components/schemas/ListedSandbox" } } }
        default: *failure

  /sandboxes:
    post:
      operationId: createSandbox
      x-brood-stores: true
      x-brood-forward: *placed
      tags: [sandboxes]
      summary: Create a sandbox (older clients)
      parameters: [*idempotencyKey]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/NewSandbox" } } }
      responses: *createResponses
    get:
      operationId: listSandboxes
      tags: [sandboxes]
      summary: List running sandboxes (older clients)
      parameters: [*metadataFilter]
      responses:
        "200": { description: "All of them, unpaged.", content: *listedSandboxes }
        default: *failure

  /sandboxes-cold:
    post:
      operationId: createColdSandbox
      x-brood-stores: true
      x-brood-forward: *placed
      x-brood: true
      tags: [sandboxes]
      summary: Create a sandbox from an OCI image
      description: The first use of an image and size pulls and boots it. Later uses restore that snapshot.
      parameters: [*idempotencyKey]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/NewColdSandbox" } } }
      responses: *createResponses

  /sandboxes/metrics:
    get:
      operationId: listSandboxMetrics
      x-brood-forward: { to: owners }
      tags: [sandboxes]
      summary: Read the latest usage of several sandboxes
      parameters:
        - name: sandbox_ids
          in: query
          required: true
          description: Sandbox ids, separated by commas.
          explode: false
          schema: { $ref: "#/components/schemas/SandboxIdList" }
      responses:
        "200":
          description: One sample for each of them that is running.
          content: { application/json: { schema: { $ref: "#/components/schemas/SandboxesWithMetrics" } } }
        default: *failure

  /sandboxes/{sandboxID}:
    get:
      operationId: getSandbox
      tags: [sandboxes]
      summary: Describe a sandbox
      parameters:
        - &sandboxID { $ref: "#/components/parameters/sandboxID" }
        - &includeEnded { name: includeEnded, in: query, description: Answers for a sandbox that has ended too., schema: { type: boolean } }
      responses:
        "200":
          description: The sandbox.
          content: { application/json: { schema: { $ref: "#/components/schemas/SandboxDetail" } } }
        "404": *notFound
        default: *failure
    delete:
      operationId: killSandbox
      x-brood-forward: { to: owner, purpose: kill }
      tags: [sandboxes]
      summary: Kill a sandbox, running or paused
      description: Its forks and snapshots live on.
      parameters: [*sandboxID]
      responses:
        "204": { description: It is gone. }
        "404": *notFound
        default: *failure

  /v2/sandboxes/{sandboxID}/connect:
    post:
      operationId: connectSandboxV2
      x-brood-forward: &toResumer { to: owner, purpose: resume }
      tags: [sandboxes]
      summary: Get a sandbox's tokens, resuming it if it is paused
      description: May move the deadline later, never earlier.
      parameters: [*sandboxID]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/ConnectSandboxV2" } } }
      responses: &connectResponses
        "200": { description: It was already running., content: *sandbox }
        "201": { description: It was resumed., content: *sandbox }
        "404": *notFound
        "429": *busy
        default: *failure

  /sandboxes/{sandboxID}/connect:
    post:
      operationId: connectSandbox
      x-brood-forward: *toResumer
      tags: [sandboxes]
      summary: Connect to a sandbox (older clients)
      parameters: [*sandboxID]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/ConnectSandbox" } } }
      responses: *connectResponses

  /sandboxes/{sandboxID}/timeout:
    post:
      operationId: setSandboxTimeout
      x-brood-forward: &toOwner { to: owner }
      tags: [sandboxes]
      summary: Set the deadline, earlier or later
      parameters: [*sandboxID]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/SandboxTimeoutRequest" } } }
      responses:
        "204": { description: The deadline is set. }
        "404": *notFound
        default: *failure

  /sandboxes/{sandboxID}/refreshes:
    post:
      operationId: refreshSandbox
      x-brood-forward: *toOwner
      tags: [sandboxes]
      summary: Keep a sandbox alive a little longer
      description: May move the deadline later, never earlier.
      parameters: [*sandboxID]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/SandboxRefreshRequest" } } }
      responses:
        "204": { description: It lives at least that long. }
        "404": *notFound
        default: *failure

  /sandboxes/{sandboxID}/paused-retention:
    put:
      operationId: setPausedRetention
      x-brood-forward: *toOwner
      tags: [sandboxes]
      summary: Set how long a sandbox is kept while paused
      description: For one that is paused, the time counts from now.
      parameters: [*sandboxID]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/PausedRetentionRequest" } } }
      responses:
        "204": { description: It is set. }
        "404": *notFound
        default: *failure

  /sandboxes/{sandboxID}/size:
    patch:
      operationId: resizeSandbox
      x-brood: true
      x-brood-forward: *toResumer
      tags: [sandboxes]
      summary: Resize a running sandbox
      description: Up to its template's maxima. Its vCPUs may go either way, and its memory may only grow.
      parameters: [*sandboxID]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/SandboxSize" } } }
      responses:
        "204": { description: The guest has the new size. }
        "404": *notFound
        "409": *conflict
        "429": *busy
        default: *failure

  /sandboxes/{sandboxID}/metadata:
    patch:
      operationId: patchSandboxMetadata
      x-brood: true
      x-brood-forward: *toOwner
      tags: [sandboxes]
      summary: Edit a sandbox's metadata
      parameters: [*sandboxID]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/MetadataPatch" } } }
      responses:
        "200":
          description: All of its metadata.
          content: { application/json: { schema: { $ref: "#/components/schemas/SandboxMetadata" } } }
        "404": *notFound
        default: *failure

  /sandboxes/{sandboxID}/family:
    get:
      operationId: getSandboxFamily
      x-brood: true
      tags: [snapshots]
      summary: Read the whole tree that a sandbox is part of
      description: From its oldest ancestor down, through forks and through snapshots, with those that ended.
      parameters: [*sandboxID]
      responses:
        "200":
          description: The family.
          content: { application/json: { schema: { $ref: "#/components/schemas/Family" } } }
        "404": *notFound
        default: *failure

  /sandboxes/{sandboxID}/network:
    put:
      operationId: updateSandboxNetwork
      x-brood-forward: *toOwner
      tags: [sandboxes]
      summary: Replace the outbound network policy
      description: Rules that the request leaves out are cleared.
      parameters: [*sandboxID]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/SandboxNetworkUpdateConfig" } } }
      responses:
        "204": { description: The new policy is in force. }
        "404": *notFound
        "409": *conflict
        default: *failure

  /sandboxes/{sandboxID}/custom-extension-params:
    get:
      operationId: getExtensionParams
      x-brood: true
      tags: [sandboxes]
      summary: Read what the operator's extension keeps for a sandbox
      parameters: [*sandboxID]
      responses:
        "200":
          description: The value.
          content: &extensionParams { application/json: { schema: { $ref: "#/components/schemas/ExtensionParams" } } }
        "404": *notFound
        default: *failure
    patch:
      operationId: patchExtensionParams
      x-brood: true
      x-brood-forward: *toOwner
      tags: [sandboxes]
      summary: Ask the operator's extension to change it
      parameters: [*sandboxID]
      requestBody: { required: true, description: Handed to the extension as it is., content: *extensionParams }
      responses:
        "200": { description: The whole new value., content: *extensionParams }
        "404": *notFound
        "409": *conflict
        default: *failure

  /sandboxes/{sandboxID}/metrics:
    get:
      operationId: getSandboxMetrics
      x-brood-forward: *toOwner
      tags: [sandboxes]
      summary: Read a sandbox's usage over time
      parameters:
        - *sandboxID
        - *includeEnded
        - { name: start, in: query, description: "From this time, in Unix seconds.", schema: &whole { type: integer, minimum: 0 } }
        - { name: end, in: query, description: "Up to this time, in Unix seconds.", schema: *whole }
      responses:
        "200":
          description: Samples, oldest first.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/SandboxMetric" } } } }
        "404": *notFound
        default: *failure

  /v2/sandboxes/{sandboxID}/logs:
    get:
      operationId: getSandboxLogsV2
      tags: [sandboxes]
      summary: Read a sandbox's log
      parameters:
        - *sandboxID
        - &cursor { name: cursor, in: query, description: "Read from this time, in Unix milliseconds.", schema: *whole }
        - &logLimit
          name: limit
          in: query
          description: The most entries to return.
          schema: { type: integer, minimum: 0, maximum: 1000, default: 1000 }
        - &direction
          name: direction
          in: query
          description: Whether to read later or earlier entries than the cursor.
          schema: { type: string, enum: [forward, backward] }
        - &level
          name: level
          in: query
          description: Keep entries at least this severe.
          schema: { $ref: "#/components/schemas/LogLevel" }
        - name: search
          in: query
          description: Keep entries whose message holds this text.
          schema: { type: string, maxLength: 256 }
      responses:
        "200":
          description: The entries.
          content: { application/json: { schema: { $ref: "#/components/schemas/SandboxLogsV2Response" } } }
        "404": *notFound
        default: *failure

  /sandboxes/{sandboxID}/logs:
    get:
      operationId: getSandboxLogs
      tags: [sandboxes]
      summary: Read a sandbox's log (older clients)
      parameters:
        - *sandboxID
        - { name: start, in: query, description: "Read from this time, in Unix milliseconds.", schema: *whole }
        - *logLimit
      responses:
        "200":
          description: The entries, in two forms.
          content: { application/json: { schema: { $ref: "#/components/schemas/SandboxLogs" } } }
        "404": *notFound
        default: *failure

  /sandboxes/{sandboxID}/egress:
    get:
      operationId: getSandboxEgress
      x-brood: true
      x-brood-forward: *toOwner
      tags: [sandboxes]
      summary: List where a sandbox has tried to go
      description: The record is kept for a day after the sandbox ends. A fork starts with an empty one.
      parameters: [*sandboxID]
      responses:
        "200":
          description: The record, the latest first.
          content: { application/json: { schema: { $ref: "#/components/schemas/EgressRecord" } } }
        "404": *notFound
        default: *failure

  /terminations:
    get:
      operationId: listSandboxTerminations
      x-brood: true
      tags: [sandboxes]
      summary: List the sandboxes that ended lately, and why
      description: The 100 that ended last, the latest first.
      parameters:
        - name: idPrefix
          in: query
          description: Only those whose id starts with this.
          schema: { type: string, pattern: "^[a-z0-9]{1,64}$" }
      responses:
        "200":
          description: The sandboxes that ended.
          content:
            application/json:
              schema: { type: array, items: { $ref: "#/components/schemas/SandboxTermination" } }
        default: *failure

  /sandboxes/{sandboxID}/termination:
    get:
      operationId: getSandboxTermination
      x-brood: true
      tags: [sandboxes]
      summary: Learn why a sandbox ended
      description: The reason is kept for a day. While the sandbox is running or paused, the answer is 409.
      parameters: [*sandboxID]
      responses:
        "200":
          description: How it ended.
          content: { application/json: { schema: { $ref: "#/components/schemas/SandboxTermination" } } }
        "404": *notFound
        "409": *conflict
        default: *failure

  /sandboxes/{sandboxID}/pause:
    post:
      operationId: pauseSandbox
      x-brood-forward: *toOwner
      tags: [snapshots]
      summary: Pause a sandbox
      description: >-
        A paused sandbox uses no CPU or memory, and expires only if it has a retention time. If the pause fails, the sandbox runs on.
        The answer is 409 if it is already paused.
      parameters: [*sandboxID]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/SandboxPauseRequest" } } }
      responses:
        "204": { description: Its state is on stable storage. }
        "404": *notFound
        "409": *conflict
        default: *failure

  /sandboxes/{sandboxID}/resume:
    post:
      operationId: resumeSandbox
      x-brood-forward: *toResumer
      tags: [snapshots]
      summary: Resume a paused sandbox
      description: Unlike connect, this answers 409 if the sandbox is running.
      parameters: [*sandboxID]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/ResumedSandbox" } } }
      responses:
        "201": { description: It runs again., content: *sandbox }
        "404": *notFound
        "409": *conflict
        "429": *busy
        default: *failure

  /sandboxes/{sandboxID}/fork:
    post:
      operationId: forkSandbox
      x-brood-stores: true
      x-brood-forward: *toOwner
      tags: [snapshots]
      summary: Fork a sandbox
      description: Captures it once and restores each child from that instant. The source runs on, unchanged.
      parameters: [*sandboxID]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/SandboxForkRequest" } } }
      responses:
        "201":
          description: One result for each child asked for.
          content:
            application/json: { schema: { type: array, items: { $ref: "#/components/schemas/SandboxForkResult" } } }
        "404": *notFound
        "409": *conflict
        default: *failure

  /sandboxes/{sandboxID}/snapshots:
    post:
      operationId: createSnapshot
      x-brood-stores: true
      x-brood-forward: *toOwner
      tags: [snapshots]
      summary: Snapshot a sandbox
      description: The source runs on. Use the snapshot's id wherever a template's is asked for, to delete it too.
      parameters: [*sandboxID]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/SandboxSnapshotRequest" } } }
      responses:
        "201":
          description: The snapshot is on stable storage.
          content: { application/json: { schema: { $ref: "#/components/schemas/SnapshotInfo" } } }
        "404": *notFound
        default: *failure

  /sandboxes/{sandboxID}/rollback:
    post:
      operationId: rollbackSandbox
      x-brood-forward: *toOwner
      x-brood: true
      tags: [snapshots]
      summary: Return a sandbox to a snapshot of itself or of an ancestor
      description: Memory and disk go back. The id and the tokens stay.
      parameters: [*sandboxID]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/SandboxRollbackRequest" } } }
      responses:
        "204": { description: It continues from the snapshot. }
        "404": *notFound
        "409": *conflict
        default: *failure

  /snapshots:
    get:
      operationId: listSnapshots
      tags: [snapshots]
      summary: List snapshots
      parameters:
        - { name: sandboxID, in: query, description: Keep those taken of this sandbox., schema: *reference }
        - { name: name, in: query, description: Keep those with this name or id., schema: *reference }
        - *nextToken
        - *limit
      responses:
        "200":
          description: One page.
          headers: *pageHeaders
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/SnapshotInfo" } } } }
        default: *failure

  /snapshots/{snapshotID}:
    get:
      operationId: getSnapshot
      x-brood: true
      tags: [snapshots]
      summary: Describe a snapshot
      parameters:
        - { name: snapshotID, in: path, required: true, description: Its id or name., schema: *reference }
      responses:
        "200":
          description: The snapshot.
          content: { application/json: { schema: { $ref: "#/components/schemas/SnapshotInfo" } } }
        "404": *notFound
        default: *failure

  /v2/templates:
    get:
      operationId: listTemplatesV2
      tags: [templates]
      summary: List templates
      parameters:
        - &teamID { name: teamID, in: query, description: "Has no effect: the key names the team.", schema: { type: string, maxLength: 128 } }
        - *nextToken
        - *limit
      responses:
        "200":
          description: One page.
          headers: *pageHeaders
          content: &templates
            application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Template" } } }
        default: *failure

  /templates:
    get:
      operationId: listTemplates
      tags: [templates]
      summary: List templates (older clients)
      parameters: [*teamID]
      responses:
        "200": { description: "All of them, unpaged.", content: *templates }
        default: *failure

  /templates/aliases/{alias}:
    get:
      operationId: getTemplateAlias
      tags: [templates]
      summary: Find a template by name
      parameters:
        - { name: alias, in: path, required: true, description: A template's name., schema: *reference }
      responses:
        "200":
          description: The template that has the name.
          content: { application/json: { schema: { $ref: "#/components/schemas/TemplateAliasResponse" } } }
        "404": *notFound
        default: *failure

  /templates/tags:
    post:
      operationId: assignTemplateTags
      tags: [templates]
      summary: Point tags at a build
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/AssignTemplateTagsRequest" } } }
      responses:
        "201":
          description: The tags and their build.
          content: { application/json: { schema: { $ref: "#/components/schemas/AssignedTemplateTags" } } }
        "404": *notFound
        default: *failure
    delete:
      operationId: deleteTemplateTags
      tags: [templates]
      summary: Remove tags
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/DeleteTemplateTagsRequest" } } }
      responses:
        "204": { description: They are removed. }
        "404": *notFound
        default: *failure

  /templates/{templateID}:
    get:
      operationId: getTemplate
      tags: [templates]
      summary: Describe a template and its builds
      parameters:
        - &templateID { $ref: "#/components/parameters/templateID" }
        - *nextToken
        - *limit
      responses:
        "200":
          description: The template, with one page of builds.
          headers: *pageHeaders
          content: { application/json: { schema: { $ref: "#/components/schemas/TemplateWithBuilds" } } }
        "404": *notFound
        default: *failure
    patch:
      operationId: updateTemplate
      tags: [templates]
      summary: Share a template or make it private (older clients)
      parameters: [*templateID]
      requestBody: &templateUpdate
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/TemplateUpdateRequest" } } }
      responses:
        "200": { description: It is updated. }
        "404": *notFound
        default: *failure
    delete:
      operationId: deleteTemplate
      tags: [templates]
      summary: Delete a template or a snapshot
      description: Sandboxes that were created from it live on.
      parameters: [*templateID]
      responses:
        "204": { description: It is gone. }
        "404": *notFound
        default: *failure

  /v2/templates/{templateID}:
    get:
      operationId: getTemplateV2
      tags: [templates]
      summary: Describe a template and its default build
      parameters: [*templateID]
      responses:
        "200":
          description: The template.
          content: { application/json: { schema: { $ref: "#/components/schemas/TemplateV2" } } }
        "404": *notFound
        default: *failure
    patch:
      operationId: updateTemplateV2
      tags: [templates]
      summary: Share a template or make it private
      parameters: [*templateID]
      requestBody: *templateUpdate
      responses:
        "200":
          description: It is updated.
          content: { application/json: { schema: { $ref: "#/components/schemas/TemplateUpdateResponse" } } }
        "404": *notFound
        default: *failure

  /templates/{templateID}/builds:
    get:
      operationId: listTemplateBuilds
      tags: [templates]
      summary: List a template's builds, newest first
      parameters:
        - *templateID
        - name: statuses
          in: query
          description: Keep builds in these states, separated by commas.
          explode: false
          schema: { $ref: "#/components/schemas/TemplateBuildStatusList" }
        - name: tags
          in: query
          description: Keep the builds that these tags point at, separated by commas.
          explode: false
          schema: { $ref: "#/components/schemas/TagFilter" }
        - *nextToken
        - *limit
      responses:
        "200":
          description: One page.
          headers: *pageHeaders
          content:
            application/json: { schema: { type: array, items: { $ref: "#/components/schemas/TemplateBuildWithTags" } } }
        "404": *notFound
        default: *failure

  /templates/{templateID}/tags:
    get:
      operationId: listTemplateTags
      tags: [templates]
      summary: List a template's tags
      parameters: [*templateID]
      responses:
        "200":
          description: Each tag and its build.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/TemplateTag" } } } }
        "404": *notFound
        default: *failure

  /templates/{templateID}/push:
    post:
      operationId: pushTemplate
      x-brood: true
      tags: [templates]
      summary: Publish a template's disk as an overlaybd image
      parameters: [*templateID]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/TemplatePushRequest" } } }
      responses:
        "200":
          description: The registry has the image.
          content: { application/json: { schema: { $ref: "#/components/schemas/PushedTemplate" } } }
        "404": *notFound
        default: *failure

  /v3/templates:
    post:
      operationId: requestTemplateBuild
      x-brood-stores: true
      tags: [builds]
      summary: Request a build
      description: Creates the template if its name is new. The build waits until it is started.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/TemplateBuildRequestV3" } } }
      responses:
        "202":
          description: The ids to use in the next steps.
          content: { application/json: { schema: { $ref: "#/components/schemas/TemplateRequestResponseV3" } } }
        default: *failure

  /templates/{templateID}/files/{hash}:
    get:
      operationId: getTemplateFileUpload
      tags: [builds]
      summary: Ask where to upload the files of a COPY step
      parameters:
        - *templateID
        - &hash
          name: hash
          in: path
          required: true
          description: The step's `filesHash`.
          schema: &filesHash { type: string, pattern: "^[A-Za-z0-9_-]{1,128}$" }
      responses:
        "201":
          description: Whether the server has them, and the URL to PUT them to.
          content: { application/json: { schema: { $ref: "#/components/schemas/TemplateBuildFileUpload" } } }
        "404": *notFound
        default: *failure
    put:
      operationId: uploadTemplateFiles
      x-brood: true
      tags: [builds]
      summary: Upload the files of a COPY step
      description: Use the URL that the GET returned. It authorises itself, so no key is needed.
      security: []
      parameters:
        - *templateID
        - *hash
        - { name: token, in: query, required: true, description: Part of the URL that the GET returned., schema: { type: string, maxLength: 1024 } }
      requestBody:
        required: true
        description: A tar archive, plain or gzipped, with paths relative to the build context.
        content: { application/octet-stream: { schema: { type: string, format: binary } } }
      responses:
        "204": { description: They are stored. }
        default: *failure

  /v2/templates/{templateID}/builds/{buildID}:
    post:
      operationId: startTemplateBuild
      x-brood-forward: { to: best-node, templateField: fromTemplate }
      tags: [builds]
      summary: Start a build
      description: If it fails, the template's previous build stays in service.
      parameters:
        - *templateID
        - &buildID { $ref: "#/components/parameters/buildID" }
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/TemplateBuildStartV2" } } }
      responses:
        "202": { description: It has started. }
        "404": *notFound
        "409": *conflict
        default: *failure

  /templates/{templateID}/builds/{buildID}/status:
    get:
      operationId: getTemplateBuildStatus
      tags: [builds]
      summary: Poll a build
      parameters:
        - *templateID
        - *buildID
        - name: logsOffset
          in: query
          description: How many log entries the caller already has.
          schema: { type: integer, minimum: 0, maximum: 2147483647, default: 0 }
        - &buildLogLimit
          name: limit
          in: query
          description: The most entries to return.
          schema: { type: integer, minimum: 0, maximum: 100, default: 100 }
        - *level
      responses:
        "200":
          description: Its status and its next log entries.
          content: { application/json: { schema: { $ref: "#/components/schemas/TemplateBuildInfo" } } }
        "404": *notFound
        default: *failure

  /templates/{templateID}/builds/{buildID}/logs:
    get:
      operationId: getTemplateBuildLogs
      tags: [builds]
      summary: Read a build's log
      parameters:
        - *templateID
        - *buildID
        - *cursor
        - *buildLogLimit
        - *direction
        - *level
        - name: source
          in: query
          description: Brood keeps one log, and both values name it.
          schema: { type: string, enum: [temporary, persistent] }
      responses:
        "200":
          description: The entries.
          content: { application/json: { schema: { $ref: "#/components/schemas/TemplateBuildLogsResponse" } } }
        "404": *notFound
        default: *failure

  /nodes:
    get:
      operationId: listNodes
      tags: [operations]
      summary: List the cluster's nodes
      security: &admin [{ adminKey: [] }]
      responses:
        "200":
          description: All of them.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Node" } } } }
        default: *failure

  /nodes/{nodeID}:
    get:
      operationId: getNode
      tags: [operations]
      summary: Describe a node
      security: *admin
      parameters:
        - &nodeID { $ref: "#/components/parameters/nodeID" }
      responses:
        "200":
          description: The node.
          content: { application/json: { schema: { $ref: "#/components/schemas/Node" } } }
        "404": *notFound
        default: *failure

  /nodes/{nodeID}/check:
    post:
      operationId: checkNode
      x-brood-forward: { to: named-node }
      x-brood: true
      tags: [operations]
      summary: Read all that a node stores, and name what is damaged
      description: It takes as long as reading the data does. A damaged file that the object store has is mended.
      security: *admin
      parameters: [*nodeID]
      responses:
        "200":
          description: The check is over, whether or not it found faults.
          content: { application/json: { schema: { $ref: "#/components/schemas/CheckReport" } } }
        "404": *notFound
        "409": *conflict
        default: *failure

  /nodes/{nodeID}/drain:
    post:
      operationId: drainNode
      x-brood-forward: { to: named-node }
      x-brood: true
      tags: [operations]
      summary: Move every sandbox off a node
      description: The node takes no new sandbox. Its own are paused, uploaded and resumed elsewhere.
      security: *admin
      parameters: [*nodeID]
      responses:
        "200":
          description: The drain is over.
          content: { application/json: { schema: { $ref: "#/components/schemas/DrainResult" } } }
        "404": *notFound
        "409": *conflict
        default: *failure
    delete:
      operationId: undrainNode
      x-brood-forward: { to: named-node }
      x-brood: true
      tags: [operations]
      summary: Let a drained node take sandboxes again
      security: *admin
      parameters: [*nodeID]
      responses:
        "204": { description: It takes them. }
        "404": *notFound
        default: *failure

  /api-keys:
    get:
      operationId: listApiKeys
      tags: [operations]
      summary: List API keys
      security: *admin
      responses:
        "200":
          description: All of them, without their secrets.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/ApiKey" } } } }
        default: *failure
    post:
      operationId: createApiKey
      tags: [operations]
      summary: Create an API key
      security: *admin
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/NewApiKey" } } }
      responses:
        "201":
          description: The key. Only its hash is stored, so it is never shown again.
          content: { application/json: { schema: { $ref: "#/components/schemas/CreatedApiKey" } } }
        default: *failure

  /api-keys/{apiKeyID}:
    delete:
      operationId: deleteApiKey
      tags: [operations]
      summary: Revoke an API key
      security: *admin
      parameters:
        - { name: apiKeyID, in: path, required: true, description: "The key's id, not the key.", schema: *reference }
      responses:
        "204": { description: It no longer works. }
        "404": *notFound
        "409": *conflict
        default: *failure

  /gc:
    post:
      operationId: collectGarbage
      x-brood: true
      tags: [operations]
      summary: Remove the layers that nothing refers to
      security: *admin
      responses:
        "200":
          description: What was removed.
          content: { application/json: { schema: { $ref: "#/components/schemas/GarbageCollection" } } }
        default: *failure

  /metrics:
    get:
      operationId: getMetrics
      x-brood: true
      tags: [operations]
      summary: Read this node's Prometheus metrics
      security: *admin
      responses:
        "200":
          description: Prometheus's text format.
          content: { text/plain: { schema: { type: string } } }
        default: *failure

  /volumes:
    get:
      operationId: listVolumes
      tags: [volumes]
      summary: List volumes
      parameters:
        - *nextToken
        - { name: limit, in: query, description: "The size of a page. Without it, all are listed.", schema: { type: integer, minimum: 1, maximum: 1000 } }
      responses:
        "200":
          description: The team's volumes, oldest first.
          headers: *pageHeaders
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Volume" } } } }
        default: *failure
    post:
      operationId: createVolume
      x-brood-stores: true
      tags: [volumes]
      summary: Create a volume
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/NewVolume" } } }
      responses:
        "201":
          description: The new volume.
          content: &volumeAndToken { application/json: { schema: { $ref: "#/components/schemas/VolumeAndToken" } } }
        default: *failure

  /volumes/{volumeID}:
    get:
      operationId: getVolume
      tags: [volumes]
      summary: Describe a volume, with a new token
      parameters:
        - &volumeID { name: volumeID, in: path, required: true, description: A volume's id or name., schema: *reference }
      responses:
        "200": { description: The volume., content: *volumeAndToken }
        "404": *notFound
        default: *failure
    delete:
      operationId: deleteVolume
      tags: [volumes]
      summary: Delete a volume
      description: Sandboxes that have a shared volume mounted get I/O errors from then on. A drive that is mounted is a conflict.
      parameters: [*volumeID]
      responses:
        "204": { description: It is gone. }
        "404": *notFound
        default: *failure

  /volumecontent/{volumeID}/path:
    get:
      operationId: getVolumePath
      tags: [volumes]
      summary: Describe a file, a directory or a link
      security: &volumeToken [{ volumeToken: [] }]
      parameters: [*volumeID, &volumePath { name: path, in: query, required: true, description: From the volume's root., schema: { type: string, minLength: 1, maxLength: 3072 } }]
      responses:
        "200":
          description: The entry.
          content: &volumeEntry { application/json: { schema: { $ref: "#/components/schemas/VolumeEntry" } } }
        default: &contentFailure
          description: As elsewhere, but `code` is the status as text.
          content: { application/json: { schema: { type: object, required: [code, message], properties: { code: { type: string }, message: { type: string } } } } }
    patch:
      operationId: updateVolumePath
      tags: [volumes]
      summary: Change an owner or a mode
      security: *volumeToken
      parameters: [*volumeID, *volumePath]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/VolumeOwnership" } } }
      responses:
        "200": { description: The entry., content: *volumeEntry }
        default: *contentFailure
    delete:
      operationId: deleteVolumePath
      tags: [volumes]
      summary: Remove a path, with all below it
      security: *volumeToken
      parameters: [*volumeID, *volumePath]
      responses:
        "204": { description: It is gone. }
        default: *contentFailure

  /volumecontent/{volumeID}/dir:
    get:
      operationId: listVolumeDirectory
      tags: [volumes]
      summary: List a directory
      security: *volumeToken
      parameters:
        - *volumeID
        - *volumePath
        - { name: depth, in: query, description: How many levels. 0 counts as 1., schema: { type: integer, minimum: 0, maximum: 10, default: 1 } }
      responses:
        "200":
          description: Each directory is followed by its contents.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/VolumeEntry" } } } }
        default: *contentFailure
    post:
      operationId: makeVolumeDirectory
      tags: [volumes]
      summary: Make a directory
      security: *volumeToken
      parameters: &newVolumePath
        - *volumeID
        - *volumePath
        - { name: uid, in: query, description: By default 9090., schema: &ownerId { type: integer, minimum: 0, maximum: 4294967294 } }
        - { name: gid, in: query, description: By default 9090., schema: *ownerId }
        - { name: mode, in: query, description: In decimal. By default anyone may read and write., schema: &fileMode { type: integer, minimum: 0, maximum: 65535 } }
        - { name: force, in: query, description: "Makes the parents, and accepts a path that exists.", schema: { type: boolean } }
      responses:
        "201": { description: The directory., content: *volumeEntry }
        default: *contentFailure

  /volumecontent/{volumeID}/file:
    get:
      operationId: readVolumeFile
      tags: [volumes]
      summary: Download a file
      security: *volumeToken
      parameters: [*volumeID, *volumePath]
      responses:
        "200":
          description: Its bytes.
          content: &bytes { application/octet-stream: { schema: { type: string, format: binary } } }
        default: *contentFailure
    put:
      operationId: writeVolumeFile
      tags: [volumes]
      summary: Upload a file
      security: *volumeToken
      parameters: *newVolumePath
      requestBody: { required: true, content: *bytes }
      responses:
        "201": { description: It is on stable storage., content: *volumeEntry }
        default: *contentFailure

  /secrets:
    get:
      operationId: listSecrets
      tags: [secrets]
      summary: List secrets
      parameters:
        - *nextToken
        - { $ref: "#/components/parameters/limit" }
        - &includePlaceholder
          { name: includePlaceholder, in: query, description: False leaves `placeholder` out., schema: { type: string, enum: ["true", "false"], default: "true" } }
      responses:
        "200":
          description: The team's secrets, newest first.
          headers: *pageHeaders
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Secret" } } } }
        default: *failure
    post:
      operationId: createSecret
      tags: [secrets]
      summary: Create a secret
      parameters: [*idempotencyKey]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/NewSecret" } } }
      responses:
        "201":
          description: The new secret. No answer ever has its value.
          content: &secret { application/json: { schema: { $ref: "#/components/schemas/Secret" } } }
        "409": *conflict
        default: *failure

  /secrets/{secretID}:
    get:
      operationId: getSecret
      tags: [secrets]
      summary: Describe a secret
      parameters:
        - &secretID { name: secretID, in: path, required: true, description: A secret's id or name., schema: *reference }
        - *includePlaceholder
      responses:
        "200": { description: The secret., content: *secret }
        "404": *notFound
        default: *failure
    post:
      operationId: updateSecret
      tags: [secrets]
      summary: Give a secret a new value
      description: Running sandboxes use it within 5 seconds.
      parameters: [*secretID]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/SecretUpdate" } } }
      responses:
        "200": { description: "The secret, with its new version.", content: *secret }
        "404": *notFound
        default: *failure
    delete:
      operationId: deleteSecret
      tags: [secrets]
      summary: Delete a secret
      description: Within 5 seconds, requests go on without the headers that need it.
      parameters: [*secretID]
      responses:
        "204": { description: It is gone. }
        "404": *notFound
        default: *failure

  /secret-keys/rotation:
    post:
      operationId: rotateSecretKey
      x-brood: true
      tags: [operations]
      summary: Encrypt all secrets under a new key
      description: A server that keeps its keys in its data directory makes one. Otherwise it is the first of `BROOD_SECRET_KEYS`.
      security: *admin
      responses:
        "200":
          description: Nothing in the database needs an older key now.
          content:
            application/json:
              schema:
                type: object
                required: [reencrypted]
                properties: { reencrypted: { type: integer, description: How many values were under another key. } }
        default: *failure

  /events/stream:
    get:
      operationId: streamEvents
      x-brood: true
      x-brood-all-teams: true
      tags: [events]
      summary: Follow events as they happen
      description: >-
        Server-sent events, in one order that all nodes agree on. Each `data` is a `SandboxEvent`, or for an admin key
        perhaps an `AdminEvent`. To go on after a break, on any node, send the last `id` in `Last-Event-ID`.
      parameters:
        - { name: after, in: query, description: "As `Last-Event-ID`. 0 gives all that is kept. Without either, it starts now.", schema: *whole }
        - { name: sandboxID, in: query, description: Keep this sandbox's., schema: *reference }
      responses:
        "200": { description: The stream., content: { text/event-stream: { schema: { type: string } } } }
        default: *failure

  /events/admin:
    get:
      operationId: listAdminEvents
      x-brood: true
      tags: [events]
      summary: List what admin keys have done
      security: *admin
      parameters:
        - &offset { name: offset, in: query, description: How many to skip., schema: { type: integer, minimum: 0, maximum: 1000000, default: 0 } }
        - &eventLimit { name: limit, in: query, description: The most to return., schema: { type: integer, minimum: 1, maximum: 100, default: 10 } }
        - &orderAsc { name: orderAsc, in: query, description: Oldest first., schema: { type: boolean } }
      responses:
        "200":
          description: The events, newest first.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/AdminEvent" } } } }
        default: *failure

  /events/sandboxes:
    get:
      operationId: listEvents
      x-brood-all-teams: true
      tags: [events]
      summary: List the team's events
      parameters:
        - *offset
        - *eventLimit
        - *orderAsc
        - &eventTypes { name: types, in: query, description: Keep these types., schema: { $ref: "#/components/schemas/EventTypeList" } }
      responses: &eventList
        "200":
          description: The events, newest first.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/SandboxEvent" } } } }
        default: *failure

  /events/sandboxes/{sandboxID}:
    get:
      operationId: listSandboxEvents
      tags: [events]
      summary: List one sandbox's events
      parameters: [*sandboxID, *offset, *eventLimit, *orderAsc, *eventTypes]
      responses: *eventList

  /events/webhooks:
    get:
      operationId: listWebhooks
      tags: [events]
      summary: List webhooks
      responses:
        "200":
          description: The team's webhooks.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/Webhook" } } } }
        default: *failure
    post:
      operationId: createWebhook
      tags: [events]
      summary: Have events sent to a URL
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/NewWebhook" } } }
      responses:
        "201":
          description: The new webhook.
          content: &webhook { application/json: { schema: { $ref: "#/components/schemas/Webhook" } } }
        default: *failure

  /events/webhooks/{webhookID}:
    get:
      operationId: getWebhook
      tags: [events]
      summary: Describe a webhook
      parameters:
        - &webhookID { name: webhookID, in: path, required: true, description: A webhook's id., schema: *reference }
      responses: &webhookResponses
        "200": { description: The webhook., content: *webhook }
        "404": *notFound
        default: *failure
    patch:
      operationId: updateWebhook
      tags: [events]
      summary: Change a webhook
      parameters: [*webhookID]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/WebhookUpdate" } } }
      responses: *webhookResponses
    delete:
      operationId: deleteWebhook
      tags: [events]
      summary: Delete a webhook, with its deliveries
      parameters: [*webhookID]
      responses:
        "200": { description: It is gone. }
        "404": *notFound
        default: *failure

  /events/webhooks/{webhookID}/deliveries:
    get:
      operationId: listWebhookDeliveries
      tags: [events]
      summary: List a webhook's attempts, by event
      parameters:
        - *webhookID
        - { name: cursor, in: query, description: The previous page's `nextCursor`., schema: { type: string, maxLength: 512 } }
        - { name: limit, in: query, description: The size of a page., schema: { type: integer, minimum: 1, maximum: 100, default: 25 } }
        - *orderAsc
        - &startTime { name: start, in: query, description: From this time., schema: *time }
        - &endTime { name: end, in: query, description: Up to this time but without it., schema: *time }
        - { name: deliveryStatus, in: query, explode: false, description: Keep the events that have such an attempt., schema: { $ref: "#/components/schemas/DeliveryStatusList" } }
        - { name: eventType, in: query, explode: false, description: Keep these types., schema: { $ref: "#/components/schemas/EventTypeList" } }
      responses:
        "200":
          description: One page, newest first.
          content: { application/json: { schema: { $ref: "#/components/schemas/WebhookDeliveries" } } }
        "404": *notFound
        default: *failure

  /events/webhooks/{webhookID}/stats:
    get:
      operationId: getWebhookStats
      tags: [events]
      summary: Count a webhook's attempts
      description: By default, those of the last 24 hours.
      parameters: [*webhookID, *startTime, *endTime]
      responses:
        "200":
          description: In all, and for each hour that had any.
          content: { application/json: { schema: { $ref: "#/components/schemas/WebhookStats" } } }
        "404": *notFound
        default: *failure

  /overview:
    get:
      operationId: getOverview
      x-brood: true
      x-brood-all-teams: true
      tags: [teams]
      summary: Learn whose key this is, and how that team's sandboxes are doing
      responses:
        "200":
          description: The figures of this moment.
          content: { application/json: { schema: { $ref: "#/components/schemas/Overview" } } }
        default: *failure

  /teams:
    get:
      operationId: listTeams
      x-brood: true
      tags: [teams]
      summary: List the teams that have a key, a quota or anything else
      security: *admin
      responses:
        "200":
          description: All of them.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/TeamSummary" } } } }
        default: *failure

  /teams/{teamID}:
    get:
      operationId: getTeam
      x-brood: true
      tags: [teams]
      summary: Read a team's quotas and use
      parameters:
        - &teamInPath { name: teamID, in: path, required: true, description: A team's name. Only an admin key may give another team's., schema: &teamName { type: string, pattern: "^[a-z0-9_-]{1,64}$" } }
      responses: &teamResponses
        "200":
          description: The team.
          content: { application/json: { schema: { $ref: "#/components/schemas/TeamSummary" } } }
        default: *failure
    delete:
      operationId: deleteTeam
      x-brood: true
      tags: [teams]
      summary: Delete a team, with all that it owns
      description: Its keys go first. If the call fails midway, repeat it. The team's usage is kept.
      security: *admin
      parameters: [*teamInPath]
      responses:
        "204": { description: It is gone. }
        "404": *notFound
        default: *failure

  /teams/{teamID}/quotas:
    put:
      operationId: setTeamQuotas
      x-brood: true
      tags: [teams]
      summary: Replace a team's quotas
      description: Every node applies them within 2 seconds. What already runs is left alone.
      security: *admin
      parameters: [*teamInPath]
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Quotas" } } }
      responses: *teamResponses

  /teams/{teamID}/usage:
    get:
      operationId: getTeamUsage
      x-brood: true
      tags: [teams]
      summary: Add up what a team's sandboxes have used
      description: By their sizes, while they were awake. Beyond 7 days it is known by the day, in UTC.
      parameters:
        - *teamInPath
        - &startSeconds { name: start, in: query, description: "From this time, in Unix seconds. By default 7 days ago.", schema: &unixSeconds { type: integer, minimum: 0, maximum: 99999999999 } }
        - &endSeconds { name: end, in: query, description: "Up to this time, in Unix seconds. By default now.", schema: *unixSeconds }
      responses:
        "200":
          description: The sums.
          content: { application/json: { schema: { $ref: "#/components/schemas/TeamUsage" } } }
        default: *failure

  /teams/{teamID}/metrics:
    get:
      operationId: getTeamMetrics
      tags: [teams]
      summary: Read how many sandboxes a team ran and started over time
      parameters: [*teamInPath, *startSeconds, *endSeconds]
      responses:
        "200":
          description: Oldest first, in steps of 5 seconds to 15 minutes. A step in which nothing ran is left out.
          content: { application/json: { schema: { type: array, items: { $ref: "#/components/schemas/TeamMetric" } } } }
        default: *failure

  /teams/{teamID}/metrics/max:
    get:
      operationId: getTeamMetricMax
      tags: [teams]
      summary: Find the peak of one of those
      parameters:
        - *teamInPath
        - *startSeconds
        - *endSeconds
        - { name: metric, in: query, required: true, description: Which one., schema: { type: string, enum: [concurrent_sandboxes, sandbox_start_rate] } }
      responses:
        "200":
          description: The highest value of any 5 seconds, and when that was.
          content: { application/json: { schema: { $ref: "#/components/schemas/TeamMetricMax" } } }
        default: *failure

  /sessions:
    post:
      operationId: createSession
      x-brood: true
      tags: [teams]
      summary: Get a token that stands for this key
      description: >-
        The console keeps it in place of the key. It lasts 7 days, or until its key is revoked. With `link` it lasts 5
        minutes, and can only be sent to this route, once, in exchange for a session.
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/NewSession" } } }
      responses:
        "201":
          description: Send the token as if it were a key.
          content: { application/json: { schema: { $ref: "#/components/schemas/Session" } } }
        default: *failure
    delete:
      operationId: deleteSession
      x-brood: true
      tags: [teams]
      summary: End the session that makes this call
      responses:
        "204": { description: Its token no longer works. }
        default: *failure

  /storage:
    get:
      operationId: getStorage
      x-brood: true
      tags: [operations]
      summary: Learn what takes the disk
      description: It covers the whole cluster, and leaves out what running sandboxes have written since their last capture.
      security: *admin
      responses:
        "200":
          description: The sums, and the 100 things whose deletion would free the most.
          content: { application/json: { schema: { $ref: "#/components/schemas/StorageReport" } } }
        default: *failure

  /build-cache:
    delete:
      operationId: pruneBuildCache
      x-brood: true
      tags: [operations]
      summary: Empty the build cache
      description: No template is harmed. Later builds run their steps again.
      security: *admin
      parameters:
        - { name: unusedSeconds, in: query, description: Spare what was used within this time., schema: { type: integer, minimum: 0, maximum: 315360000, default: 0 } }
      responses:
        "200":
          description: What was removed from this node's disk.
          content: { application/json: { schema: { $ref: "#/components/schemas/GarbageCollection" } } }
        default: *failure

  /.well-known/openid-configuration:
    get:
      operationId: getOpenIdConfiguration
      x-brood: true
      tags: [secrets]
      summary: Learn where the keys of identity tokens are
      security: []
      responses:
        "200":
          description: An OpenID Connect discovery document.
          content: &anyObject { application/json: { schema: { type: object, additionalProperties: true } } }
        default: *failure

  /.well-known/jwks.json:
    get:
      operationId: getSigningKeys
      x-brood: true
      tags: [secrets]
      summary: Read the public keys of identity tokens
      security: []
      responses:
        "200": { description: A JSON Web Key Set., content: *anyObject }
        default: *failure

components:
  securitySchemes:
    apiKey: { type: apiKey, in: header, name: X-API-Key, description: A team's key. It sees only what that team owns. }
    volumeToken: { type: http, scheme: bearer, description: The `token` of one shared volume. }
    adminKey: { type: apiKey, in: header, name: X-API-Key, description: A key created with `admin`. }

  parameters:
    sandboxID: { name: sandboxID, in: path, required: true, description: A sandbox's id., schema: *reference }
    templateID:
      { name: templateID, in: path, required: true, description: A template's or snapshot's id or name., schema: *reference }
    buildID: { name: buildID, in: path, required: true, description: "A build's id, or for its newest build the template's.", schema: { type: string, pattern: "^([0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}|[a-z0-9]{20})$" } }
    nodeID: { name: nodeID, in: path, required: true, description: A node's id., schema: *reference }
    limit:
      name: limit
      in: query
      description: The size of a page.
      schema: { type: integer, minimum: 1, maximum: 100, default: 100 }
    nextToken:
      name: nextToken
      in: query
      description: The previous page's `X-Next-Token`.
      schema: { type: string, maxLength: 512 }
    metadataFilter:
      name: metadata
      in: query
      description: >-
        Keep sandboxes whose metadata has all these pairs: `key=value&key=value`, with each key and value
        percent-encoded twice. Like any parameter, the whole is then encoded once more.
      schema: { type: string, maxLength: 16384 }
    idempotencyKey:
      name: Idempotency-Key
      in: header
      description: Makes the call safe to repeat. A repeat with the same key and body gets the first answer.
      schema: { type: string, pattern: "^[A-Za-z0-9_-]{1,255}$" }

  headers:
    NextToken: { description: Pass it as `nextToken` for the next page. The last page has none., schema: { type: string } }

  responses:
    Failure:
      description: The request failed, and the message says why.
      content: &error { application/json: { schema: { $ref: "#/components/schemas/Error" } } }
    NotFound: { description: "It does not exist, or belongs to another team.", content: *error }
    Conflict: { description: Its present state does not allow this., content: *error }
    Busy:
      description: The host is full and so is its queue. Nothing was started.
      headers: { Retry-After: { description: Seconds to wait., schema: { type: integer } } }
      content: *error

  schemas:
    Error:
      type: object
      required: [code, message]
      properties:
        code: { type: integer, description: The HTTP status. }
        message: { type: string }
        error_code: { type: string, description: "A stable name for the cause, for programs." }
        requestID: { type: string, description: Finds the request in the server's log. }

    Timeout:
      <<: &timeout { type: integer, minimum: 0, maximum: 315360000 }
      description: Seconds from now until the sandbox is killed or paused.
    CpuCount: { type: integer, minimum: 1, maximum: 32, description: Virtual CPUs. }
    MemoryMB: { type: integer, minimum: 128, maximum: 1048576, description: Memory in MiB. }
    SandboxState: { type: string, enum: [running, paused, ended], description: "`ended` is shown only to those who ask for it." }
    EndReason:
      type: string
      enum: [killed, timed_out, expired, out_of_memory, guest_panic, guest_shutdown, host_fault]
      description: Only `host_fault` is the infrastructure's doing.
    EndReasonList: { type: array, maxItems: 8, items: { $ref: "#/components/schemas/EndReason" } }
    SandboxStateList: { type: array, maxItems: 8, items: { $ref: "#/components/schemas/SandboxState" } }
    SandboxIdList: { type: array, maxItems: 100, items: *reference }
    LogLevel: { type: string, enum: [debug, info, warn, error] }
    SandboxMetadata:
      type: object
      description: Labels of your own, which the list can filter by.
      maxProperties: 256
      propertyNames: { type: string, pattern: "^[\\s\\S]{0,256}$" }
      x-propertyNames-message: A key may have at most 256 characters
      additionalProperties: { type: string, maxLength: 16384 }
    MetadataPatch:
      type: object
      description: The keys to set. Null removes one.
      additionalProperties: { type: [string, "null"], maxLength: 16384 }
    EnvVars:
      type: object
      description: Environment variables for every command.
      maxProperties: 1024
      propertyNames: { type: string, pattern: "^[^=]{1,1024}$" }
      x-propertyNames-message: A name must have 1 to 1024 characters and no "="
      additionalProperties: { type: string, maxLength: 130000 }

    SandboxNetworkConfig:
      type: object
      additionalProperties: false
      properties:
        <<: &egress
          allowOut: &allowOut
            description: Addresses, CIDR ranges and domain patterns that may be reached. These win over `denyOut`.
            <<: &destinations { type: array, maxItems: 1024, items: { type: string, minLength: 1, maxLength: 255 } }
          denyOut: &denyOut { description: Addresses and CIDR ranges that may not be reached., <<: *destinations }
          dnsServers: &dnsServers
            description: IPv4 addresses that answer the sandbox's look-ups. If `allowOut` has a domain, they may be reached too.
            <<: *destinations
            maxItems: 8
          egressProxy:
            type: [object, "null"]
            additionalProperties: false
            description: A SOCKS5 server that takes all the TCP which the policy allows.
            required: [address]
            properties:
              address: { type: string, maxLength: 259, description: "`host:port`." }
              username: &proxyCredential { type: string, maxLength: 255 }
              password: *proxyCredential
              tls:
                type: [object, "null"]
                additionalProperties: false
                required: [enabled]
                properties:
                  enabled: { type: boolean }
                  serverName: { type: string, pattern: "^[A-Za-z0-9._-]{1,253}$", description: "The name in its certificate, if not its host." }
                  caCert: { <<: *proxyCredential, maxLength: 8192, description: "As PEM, in place of the public roots." }
          rules:
            type: [object, "null"]
            description: >-
              Headers to set on HTTPS requests, by site: a name, or `*.suffix`. A value may have the placeholders of
              secrets and identity tokens. A rule opens nothing that the policy denies.
            additionalProperties: &siteRules
              type: array
              maxItems: 1
              items:
                type: object
                additionalProperties: false
                properties:
                  transform:
                    type: object
                    additionalProperties: false
                    properties: { headers: { type: object, additionalProperties: { type: string } } }
        exposeLocalhostPorts: &exposeLocalhostPorts
          { type: boolean, description: "False hides the servers that are bound to the guest's loopback from the proxy." }
        allowPublicTraffic:
          type: [boolean, "null"]
          description: If false, requests to the sandbox's ports need its `e2b-traffic-access-token` header.
        maskRequestHost: &maskRequestHost
          type: string
          maxLength: 255
          description: The `Host` header that servers in the sandbox see. `${PORT}` stands for the port.
        httpsPorts: &httpsPorts
          type: array
          maxItems: 128
          items: { type: integer, minimum: 1, maximum: 65535 }
          description: Ports whose servers speak TLS, which the proxy then uses towards them.
    SandboxNetworkInForce:
      type: object
      properties:
        allowOut: *allowOut
        denyOut: *denyOut
        dnsServers: *dnsServers
        egressProxy:
          type: object
          required: [address]
          properties:
            address: { type: string }
            username: { type: string }
            tls: { type: object, required: [enabled], properties: { enabled: { type: boolean }, serverName: { type: string } } }
        rules: { type: object, additionalProperties: *siteRules, description: Without the headers that have a random placeholder. }
        exposeLocalhostPorts: *exposeLocalhostPorts
        allowPublicTraffic: { type: boolean }
        maskRequestHost: *maskRequestHost
        httpsPorts: *httpsPorts
    SandboxNetworkUpdateConfig:
      type: object
      additionalProperties: false
      properties:
        <<: *egress
        allow_internet_access: &allowInternetAccess
          { type: boolean, description: False denies every destination that `allowOut` does not list. }
    SandboxAutoResumeConfig:
      type: object
      additionalProperties: false
      required: [enabled]
      properties:
        enabled: { type: boolean, description: Whether traffic to the paused sandbox resumes it. }
    EgressRecord:
      type: object
      required: [entries, isFull]
      properties:
        entries: { type: array, items: { $ref: "#/components/schemas/EgressEntry" } }
        isFull: { type: boolean, description: "It has its 1000 entries, so new kinds of attempt are left out." }
    EgressEntry:
      type: object
      required: [kind, host, allowed, rule, count, lastAt]
      properties:
        kind: { type: string, enum: [lookup, connection, header] }
        host: { type: string, description: "A name if one is known, else the address." }
        address: { type: string, description: "What the guest dialled, unless the server dialled by name." }
        port: { type: integer }
        protocol: { type: string, enum: [tcp, udp] }
        allowed: { type: boolean, description: "For a header, whether it was set." }
        rule: { type: string, description: "What decided: an entry of the policy, `not in allowOut`, `operator` or `default`." }
        header: { type: string }
        secret: { type: string, description: The name of a secret or token in that header. }
        detail: { type: string, description: "Why a connection failed, or a header was left out." }
        count: { type: integer }
        lastAt: { type: string, format: date-time }

    NewSecret:
      type: object
      additionalProperties: false
      required: [name, value]
      properties:
        name: { type: string, pattern: "^[A-Za-z0-9_-]{1,128}$", description: It is kept in lower case. }
        value: &secretValue { type: string, description: Up to 64 KiB. }
        metadata: &secretMetadata
          { type: object, additionalProperties: { type: string }, description: "Up to 32 entries and 8 KiB, which are not secret." }
        randomizedPlaceholder:
          type: boolean
          description: Then its placeholder cannot be guessed, and is filled only in a request that carries it.
    SecretUpdate:
      type: object
      additionalProperties: false
      required: [value]
      properties: { value: *secretValue, metadata: *secretMetadata }
    Secret:
      type: object
      required: [secretID, name, currentVersion, metadata, createdAt, updatedAt, randomizedPlaceholder]
      properties:
        secretID: { type: string }
        name: { type: string }
        currentVersion: { type: integer }
        metadata: *secretMetadata
        createdAt: { type: string, format: date-time }
        updatedAt: { type: string, format: date-time }
        placeholder: { type: string, description: What stands for it in a header rule. }
        randomizedPlaceholder: { type: boolean }

    NewVolume:
      type: object
      additionalProperties: false
      description: A shared directory, as in E2B. With `sizeMB`, `mode`, `image` or `fromVolume` it is a drive, as in AgentENV.
      required: [name]
      properties:
        name: { type: string, pattern: "^[A-Za-z0-9_-]{1,128}$", description: Unique in the team. }
        limitMB:
          type: integer
          minimum: 16
          maximum: 8388608
          x-brood: true
          description: The size of a shared volume in MiB. Without it, the server's `BROOD_VOLUME_SIZE`.
        sizeMB: { type: integer, minimum: 64, maximum: 1048576, x-brood: true, description: The size of a drive in MiB. Without it 65536. }
        mode: { type: string, enum: [exclusive, ro], x-brood: true, description: "One writer at a time, or any number of readers." }
        image: { <<: *reference, x-brood: true, description: An OCI image that gives a drive its first content. }
        fromVolume: { <<: *reference, x-brood: true, description: A drive to clone. It must not have a writer. }
    Volume:
      type: object
      required: [volumeID, name, mode, status, sizeMB, createdAt]
      properties: &volumeFields
        volumeID: { type: string }
        name: { type: string }
        mode: { type: string, enum: [shared, exclusive, ro], x-brood: true }
        status: { type: string, enum: [ready], x-brood: true, description: A volume is listed once it can be mounted. }
        sizeMB: { type: integer, x-brood: true, description: "The most that it can hold, in MiB." }
        createdAt: { <<: *time, x-brood: true }
    VolumeAndToken:
      type: object
      required: [volumeID, name, mode, status, sizeMB, createdAt, token]
      properties:
        <<: *volumeFields
        token: { type: string, description: Opens a shared volume's content for 24 hours. A drive's is empty. }
        domain: { type: string, description: "Unless they are given a URL, the SDKs seek the content at `https://api.<domain>`." }
    VolumeEntry:
      type: object
      required: [name, type, path, size, mode, uid, gid, atime, mtime, ctime]
      properties:
        name: { type: string }
        type: { type: string, enum: [file, directory, symlink, unknown] }
        path: { type: string, description: From the volume's root. }
        size: { type: integer }
        mode: { type: integer }
        uid: { type: integer }
        gid: { type: integer }
        atime: *time
        mtime: *time
        ctime: *time
        target: { type: string, description: Where a link points. }
    VolumeOwnership:
      type: object
      additionalProperties: false
      properties: { uid: *ownerId, gid: *ownerId, mode: *fileMode }
    SandboxVolumeMount:
      type: object
      required: [name, path]
      properties:
        name: { <<: *reference, description: A volume's name or id. }
        path: &mountPath { type: string, maxLength: 1024, description: "Absolute, in normal form, and inside no other mount." }
        readOnly: { type: boolean, x-brood: true }
    AttachedDrive:
      type: object
      additionalProperties: false
      required: [driveID]
      properties:
        driveID: { type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$" }
        source:
          type: object
          additionalProperties: false
          description: Without it the drive is empty.
          required: [image]
          properties: { image: *reference }
        readOnly: { type: boolean, description: "By default, true for an image and false for an empty drive." }
        mountPath: { type: string, pattern: "^[^ ,:]{1,1024}$", description: By default `/mnt/<driveID>`. }
        subPath: { type: string, pattern: "^[^ ,:]{1,1024}$", description: Shows only this directory of the drive. }
        diskSizeMB: { type: integer, minimum: 64, maximum: 1048576, description: By default 16384. }
    ExtensionParams:
      type: object
      additionalProperties: true
      description: Whatever the operator's extension makes of it, up to 64 KiB.

    NewSandboxV2:
      type: object
      additionalProperties: false
      required: [templateID]
      properties:
        templateID: &source
          <<: *reference
          description: A template's id, `name` or `name:tag`, a snapshot's id, or an image with its registry's host.
        timeout: &fiveMinutes { <<: *timeout, default: 300, description: Seconds from now until it is killed or paused. }
        <<: &createFields
          <<: &size
            cpuCount: { $ref: "#/components/schemas/CpuCount" }
            memoryMB: { $ref: "#/components/schemas/MemoryMB" }
          diskSizeMB: &diskSizeMB { type: integer, minimum: 64, maximum: 4194304, description: The size of the disk in MiB. }
          metadata: { $ref: "#/components/schemas/SandboxMetadata" }
          envVars: { $ref: "#/components/schemas/EnvVars" }
          idleTimeout:
            <<: *timeout
            x-brood: true
            description: Seconds of idleness after which it sleeps until its next request. 0 is never. Without it, the server's default.
          pausedRetentionSeconds: &retention
            type: [integer, "null"]
            minimum: 3600
            maximum: 3153600000
            description: How long it is kept while paused. Null is as long as the server allows, which by default is for ever.
          autoPause: { type: boolean, description: Pause at the deadline instead of killing. }
          autoPauseMemory: { type: boolean, description: False makes that pause keep only the disk. }
          autoResume: { $ref: "#/components/schemas/SandboxAutoResumeConfig" }
          allow_internet_access: *allowInternetAccess
          network: { $ref: "#/components/schemas/SandboxNetworkConfig" }
          mcp:
            type: [object, "null"]
            additionalProperties: true
            description: For the SDK, which starts the MCP gateway in the sandbox itself.
          iam:
            type: [object, "null"]
            additionalProperties: false
            properties:
              tokens:
                type: object
                description: Up to 5 identity tokens, by name, for header rules to send.
                additionalProperties:
                  type: object
                  additionalProperties: false
                  required: [audience, tokenType]
                  properties:
                    audience: { type: string, minLength: 1, maxLength: 2048 }
                    tokenType: { type: string, pattern: "^JWT-SVID$" }
          volumeMounts:
            type: array
            maxItems: 32
            items: { $ref: "#/components/schemas/SandboxVolumeMount" }
          customExtensionParams: { $ref: "#/components/schemas/ExtensionParams" }
    NewSandbox:
      type: object
      additionalProperties: false
      required: [templateID]
      properties:
        templateID: *source
        timeout: &fifteenSeconds { <<: *timeout, default: 15, description: Seconds from now until it is killed or paused. }
        secure: &secure { type: boolean, description: Whether the sandbox's daemon demands `envdAccessToken`. }
        <<: *createFields
    NewColdSandbox:
      type: object
      additionalProperties: false
      required: [image]
      properties:
        image: &image { <<: *reference, description: "An OCI image, such as `registry.example/name:tag`." }
        timeout: *fiveMinutes
        secure: *secure
        allowInternetAccess: *allowInternetAccess
        attachedDrives: { type: array, maxItems: 12, items: { $ref: "#/components/schemas/AttachedDrive" } }
        extraBootArgs: { type: string, maxLength: 1024, description: Kernel arguments. Those that `BROOD_BOOT_ARG_PREFIXES` does not allow are dropped. }
        <<: *createFields
    ConnectSandboxV2:
      type: object
      additionalProperties: false
      properties:
        timeout: *fiveMinutes
        memory: &resumeMemory { type: boolean, description: False boots a paused sandbox afresh from its disk. }
        <<: *size
    SandboxSize: { type: object, additionalProperties: false, properties: *size }
    PausedRetentionRequest:
      type: object
      additionalProperties: false
      required: [pausedRetentionSeconds]
      properties: { pausedRetentionSeconds: *retention }
    ConnectSandbox:
      type: object
      additionalProperties: false
      required: [timeout]
      properties:
        timeout: { $ref: "#/components/schemas/Timeout" }
        memory: *resumeMemory
    ResumedSandbox:
      type: object
      additionalProperties: false
      properties:
        timeout: *fifteenSeconds
        memory: *resumeMemory
        autoPause: { type: boolean, description: Replaces the choice made at creation. }
    SandboxTimeoutRequest:
      type: object
      additionalProperties: false
      required: [timeout]
      properties:
        timeout: { $ref: "#/components/schemas/Timeout" }
    SandboxRefreshRequest:
      type: object
      additionalProperties: false
      properties:
        duration: { type: integer, minimum: 0, maximum: 3600, default: 15, description: Seconds from now. }
    SandboxPauseRequest:
      type: object
      additionalProperties: false
      properties:
        memory: &keepMemory { type: boolean, default: true, description: "False keeps only the disk, so the next start is a boot." }
        requireHealthyGuest: { type: boolean, description: "If the sandbox's daemon is silent, answer 503 and let it run on." }
    SandboxSnapshotRequest:
      type: object
      additionalProperties: false
      properties:
        name: { <<: *reference, description: "`name` or `name:tag`. A name in use moves to the new snapshot." }
        memory: *keepMemory
    SandboxForkRequest:
      type: object
      additionalProperties: false
      properties:
        count: { type: integer, minimum: 1, maximum: 100, description: "How many children. Without it, as many as `children` has, or one." }
        <<: &labels
          metadata: { $ref: "#/components/schemas/SandboxMetadata" }
          envVars: { $ref: "#/components/schemas/EnvVars" }
        children:
          type: array
          x-brood: true
          description: For each child, what to add to the parent's metadata and variables and to those given for all.
          minItems: 1
          maxItems: 100
          items: { type: object, additionalProperties: false, properties: *labels }
        timeout: { <<: *timeout, default: 300, description: Seconds from now until each child is killed or paused. }
    SandboxRollbackRequest:
      type: object
      additionalProperties: false
      required: [snapshotID]
      properties:
        snapshotID: { <<: *reference, description: The id or name of a snapshot of this sandbox or of an ancestor. }

    Sandbox:
      type: object
      description: What a client needs to reach a running sandbox.
      required: [sandboxID, templateID, clientID, envdVersion, domain]
      properties:
        <<: &identity
          sandboxID: { type: string }
          templateID: { type: string }
          alias: { type: string, description: The template's name. }
          clientID: { type: string, description: "Means nothing, but E2B's clients require it." }
          envdVersion: { type: string, description: The protocol version of the daemon in the sandbox. }
        domain: &domain { type: string, description: The sandbox's ports are at `<port>-<sandboxID>.<domain>`. }
        envdAccessToken: &envdAccessToken { type: string, description: Goes to the sandbox's daemon as `X-Access-Token`. }
        cpuCount: { type: integer }
        memoryMB: { type: integer }
        trafficAccessToken: { type: [string, "null"], description: Present if `allowPublicTraffic` is false. }
        warnings: { type: array, items: { type: string }, x-brood: true, description: Settings that are unlikely to do what was meant. }
    ListedSandbox:
      type: object
      required: &listedRequired
        - sandboxID
        - templateID
        - clientID
        - envdVersion
        - state
        - startedAt
        - endAt
        - cpuCount
        - memoryMB
        - diskSizeMB
        - pausedRetentionSeconds
        - expiresAt
      properties: &listed
        <<: *identity
        state: { $ref: "#/components/schemas/SandboxState" }
        startedAt: *time
        endAt: { <<: *time, description: The deadline of a running sandbox. }
        cpuCount: { type: integer }
        memoryMB: { type: integer }
        diskSizeMB: { type: integer }
        metadata: { $ref: "#/components/schemas/SandboxMetadata" }
        volumeMounts: { type: array, items: { $ref: "#/components/schemas/SandboxVolumeMount" } }
        maxCpuCount: &maxCpuCount { type: integer, description: The most that a sandbox can have without a boot. }
        maxMemoryMB: *maxCpuCount
        pausedRetentionSeconds: { type: [integer, "null"], description: Null if it is kept until it is killed. }
        expiresAt: { type: [string, "null"], format: date-time, description: When a paused sandbox with a retention time ends. }
        teamID: { type: string, x-brood: true }
        idleTimeout: { type: integer, x-brood: true, description: Seconds of idleness after which it sleeps. }
        asleep: { type: boolean, x-brood: true, description: "It counts as running, but has no VM until its next request." }
        termination: { $ref: "#/components/schemas/SandboxTermination" }
        parentSandboxID: { type: string, x-brood: true, description: The sandbox that this one was forked from. }
        nodeID: { type: string, x-brood: true, description: The node that runs or holds it. }
        uploaded:
          type: boolean
          x-brood: true
          description: Whether a paused sandbox has reached the object store, and so outlives its node.
    SandboxDetail:
      type: object
      required: *listedRequired
      properties:
        <<: *listed
        domain: *domain
        envdAccessToken: *envdAccessToken
        allowInternetAccess: { type: [boolean, "null"] }
        network: { $ref: "#/components/schemas/SandboxNetworkInForce" }
        lifecycle: { $ref: "#/components/schemas/SandboxLifecycle" }
        pauseMode: { type: string, enum: [full, filesystem], description: What a paused sandbox kept. }
        reverted:
          type: object
          x-brood: true
          description: Present from when a host fault put the sandbox back to its last pause, until its next pause.
          required: [at, to]
          properties:
            at: { type: string, format: date-time, description: When its VM was found to be lost. }
            to: { type: string, format: date-time, description: When the state that it went back to was saved. }
    SandboxLifecycle:
      type: object
      required: [onTimeout, autoResume]
      properties:
        onTimeout: { type: string, enum: [kill, pause] }
        autoResume: { type: boolean }
    SandboxForkResult:
      type: object
      description: Exactly one of the two is present.
      properties:
        sandbox: { $ref: "#/components/schemas/Sandbox" }
        error: { $ref: "#/components/schemas/Error" }
    SandboxTermination:
      type: object
      required: [sandboxID, reason, endedAt]
      properties:
        sandboxID: { type: string }
        reason: { $ref: "#/components/schemas/EndReason" }
        detail: { type: string }
        snapshotID: { type: string, description: "Its last pause or rollback, if it ended unasked. It lasts as long as this record." }
        endedAt: *time
    SnapshotInfo:
      type: object
      required: [snapshotID, names]
      properties:
        snapshotID: { type: string }
        names: &strings { type: array, items: { type: string } }
        sandboxID: { type: string, x-brood: true, description: The sandbox that it was taken of. }
        createdAt: { <<: *time, x-brood: true }
        updatedAt: { <<: *time, x-brood: true }
        cpuCount: { type: integer, x-brood: true }
        memoryMB: { type: integer, x-brood: true }
        diskSizeMB: { type: integer, x-brood: true }
        uploaded: { type: boolean, x-brood: true, description: Whether it has reached the object store. }
    Family:
      type: object
      required: [sandboxes, snapshots, isWhole]
      properties:
        sandboxes:
          type: array
          description: Oldest first.
          items:
            type: object
            required: *listedRequired
            properties:
              <<: *listed
              sourceSandboxID: { type: string, description: "Its parent, or the sandbox whose snapshot it was created from." }
              sourceSnapshotID: { type: string, description: "That snapshot, while it exists." }
        snapshots: { type: array, items: { $ref: "#/components/schemas/SnapshotInfo" } }
        isWhole: { type: boolean, description: "False beyond 2000 sandboxes or snapshots. The nearest to the root are given." }

    SandboxMetric:
      type: object
      description: One sample. Sizes are in bytes.
      required: [timestamp, timestampUnix, cpuCount, cpuUsedPct, memUsed, memTotal, memCache, diskUsed, diskTotal]
      properties:
        timestamp: *time
        timestampUnix: { type: integer, description: The same time in Unix seconds. }
        cpuCount: { type: integer }
        cpuUsedPct: { type: number }
        memUsed: { type: integer }
        memTotal: { type: integer }
        memCache: { type: integer }
        diskUsed: { type: integer }
        diskTotal: { type: integer }
    SandboxesWithMetrics:
      type: object
      required: [sandboxes]
      properties:
        sandboxes:
          { type: object, description: By sandbox id., additionalProperties: { $ref: "#/components/schemas/SandboxMetric" } }
    SandboxLogEntry:
      type: object
      required: [timestamp, level, message, fields]
      properties:
        timestamp: *time
        level: { $ref: "#/components/schemas/LogLevel" }
        message: { type: string }
        fields: { type: object, additionalProperties: { type: string } }
    SandboxLog:
      type: object
      required: [timestamp, line]
      properties:
        timestamp: *time
        line: { type: string, description: "The entry as JSON text, with a `level`." }
    SandboxLogs:
      type: object
      required: [logs, logEntries]
      properties:
        logs: { type: array, items: { $ref: "#/components/schemas/SandboxLog" } }
        logEntries: &sandboxLogEntries { type: array, items: { $ref: "#/components/schemas/SandboxLogEntry" } }
    SandboxLogsV2Response:
      type: object
      required: [logs]
      properties: { logs: *sandboxLogEntries }

    TemplateBuildStatus: { type: string, enum: [waiting, building, ready, error] }
    TemplateBuildStatusList: { type: array, maxItems: 8, items: { $ref: "#/components/schemas/TemplateBuildStatus" } }
    TagFilter: { type: array, maxItems: 100, items: { type: string, maxLength: 128 } }
    TagList:
      type: array
      maxItems: 100
      items: { type: string, minLength: 1, maxLength: 128 }
      description: A tag has letters, digits, `.`, `_` and `-`.
    Template:
      type: object
      required:
        [templateID, buildID, buildStatus, names, aliases, public, cpuCount, memoryMB, diskSizeMB, envdVersion,
          createdAt, updatedAt, createdBy, lastSpawnedAt, spawnCount, buildCount, isDefault]
      properties: &template
        templateID: { type: string }
        buildID: { type: string, description: "The build in service, or else the latest." }
        buildStatus: { $ref: "#/components/schemas/TemplateBuildStatus" }
        names: *strings
        aliases: { <<: *strings, description: "The names again, for older clients." }
        public: &public { type: boolean, description: Whether other teams can create sandboxes from it. }
        cpuCount: { type: integer }
        memoryMB: { type: integer }
        maxCpuCount: *maxCpuCount
        maxMemoryMB: *maxCpuCount
        diskSizeMB: { type: integer }
        envdVersion: { type: string }
        createdAt: *time
        updatedAt: *time
        createdBy: { type: "null", description: "Brood knows teams, not people." }
        lastSpawnedAt: { type: [string, "null"], format: date-time }
        spawnCount: { type: integer, description: How many sandboxes were created from it. }
        buildCount: { type: integer }
        isDefault: { type: boolean, description: Whether it is built in. }
    TemplateV2:
      type: object
      description: Here `buildStatus` is that of the newest build for the tag `default`, which may be under way.
      required:
        [templateID, buildID, buildStatus, names, aliases, public, cpuCount, memoryMB, diskSizeMB, envdVersion,
          createdAt, updatedAt, createdBy, lastSpawnedAt, spawnCount, buildCount, isDefault]
      properties:
        <<: *template
        defaultBuild: { $ref: "#/components/schemas/TemplateBuild" }
    TemplateWithBuilds:
      type: object
      required:
        [templateID, buildID, buildStatus, names, aliases, public, cpuCount, memoryMB, diskSizeMB, envdVersion,
          createdAt, updatedAt, createdBy, lastSpawnedAt, spawnCount, buildCount, isDefault, builds]
      properties:
        <<: *template
        builds: { type: array, items: { $ref: "#/components/schemas/TemplateBuild" } }
    TemplateBuild:
      type: object
      required: [buildID, status, createdAt, updatedAt, cpuCount, memoryMB]
      properties: &templateBuild
        buildID: { type: string, format: uuid }
        status: { $ref: "#/components/schemas/TemplateBuildStatus" }
        createdAt: *time
        updatedAt: *time
        finishedAt: *time
        cpuCount: { type: integer }
        memoryMB: { type: integer }
        maxCpuCount: *maxCpuCount
        maxMemoryMB: *maxCpuCount
        diskSizeMB: { type: integer }
        envdVersion: { type: string }
    TemplateBuildWithTags:
      type: object
      required: [buildID, status, createdAt, updatedAt, cpuCount, memoryMB, tags]
      properties:
        <<: *templateBuild
        tags: { <<: *strings, description: Those that point at it now. }
    TemplateAliasResponse:
      type: object
      required: [templateID, public]
      properties: { templateID: { type: string }, public: *public }
    TemplateUpdateRequest:
      type: object
      additionalProperties: false
      properties: { public: *public }
    TemplateUpdateResponse:
      type: object
      required: [names]
      properties: { names: *strings }
    TemplateTag:
      type: object
      required: [tag, buildID, createdAt]
      properties: { tag: { type: string }, buildID: { type: string, format: uuid }, createdAt: *time }
    AssignTemplateTagsRequest:
      type: object
      additionalProperties: false
      required: [target, tags]
      properties:
        target: { <<: *reference, description: "The build, as `name` or `name:tag`." }
        tags: { $ref: "#/components/schemas/TagList" }
    AssignedTemplateTags:
      type: object
      required: [buildID, tags]
      properties: { buildID: { type: string, format: uuid }, tags: *strings }
    DeleteTemplateTagsRequest:
      type: object
      additionalProperties: false
      required: [name, tags]
      properties:
        name: { <<: *reference, description: The template's name. }
        tags: { $ref: "#/components/schemas/TagList" }
    TemplatePushRequest:
      type: object
      additionalProperties: false
      required: [image]
      properties:
        image: *image
        username: &credential { type: string, maxLength: 16384 }
        password: *credential
    PushedTemplate:
      type: object
      required: [image, digest]
      properties:
        image: { type: string }
        digest: { type: string, description: The digest of the image's manifest. }

    TemplateBuildRequestV3:
      type: object
      additionalProperties: false
      properties:
        name: { <<: *reference, description: "`name` or `name:tag`. A name has letters, digits, `_` and `-`." }
        alias: { <<: *reference, description: What older clients send in place of `name`. }
        tags: { $ref: "#/components/schemas/TagList" }
        cpuCount: { $ref: "#/components/schemas/CpuCount" }
        memoryMB: { $ref: "#/components/schemas/MemoryMB" }
        maxCpuCount: { $ref: "#/components/schemas/CpuCount" }
        maxMemoryMB: { $ref: "#/components/schemas/MemoryMB" }
        minFreeDiskMb: { type: integer, minimum: 0, maximum: 4194304, description: Free disk space to leave in MiB. }
        teamID: { type: string, maxLength: 128, description: "Has no effect: the key names the team." }
    TemplateRequestResponseV3:
      type: object
      required: [templateID, buildID, names, aliases, tags, public]
      properties:
        templateID: { type: string }
        buildID: { type: string }
        names: *strings
        aliases: *strings
        tags: *strings
        public: *public
    TemplateBuildFileUpload:
      type: object
      required: [present, url]
      properties:
        present: { type: boolean }
        url: { type: string }
        headers: { type: object, additionalProperties: { type: string }, description: Send these with the upload. }
    TemplateStep:
      type: object
      description: The SDKs add keys of their own to a step, so unknown keys are allowed here.
      required: [type]
      properties:
        type: { type: string, maxLength: 32, description: "RUN, COPY, ENV, WORKDIR or USER." }
        args: { type: array, maxItems: 2048, items: &script { type: string, maxLength: 130000 } }
        filesHash: { <<: *filesHash, description: Names the upload that a COPY step reads. }
        force: { type: [boolean, "null"], description: Ignore the cache from this step on. }
    GeneralRegistry:
      type: object
      additionalProperties: false
      required: [type, username, password]
      properties: { type: { type: string, enum: [registry] }, username: *credential, password: *credential }
    GCPRegistry:
      type: object
      additionalProperties: false
      required: [type, serviceAccountJson]
      properties: { type: { type: string, enum: [gcp] }, serviceAccountJson: *credential }
    AWSRegistry:
      type: object
      additionalProperties: false
      required: [type, awsAccessKeyId, awsSecretAccessKey, awsRegion]
      properties:
        type: { type: string, enum: [aws] }
        awsAccessKeyId: *credential
        awsSecretAccessKey: *credential
        awsRegion: *credential
    FromImageRegistry:
      description: Credentials for pulling `fromImage`.
      oneOf:
        - $ref: "#/components/schemas/GeneralRegistry"
        - $ref: "#/components/schemas/GCPRegistry"
        - $ref: "#/components/schemas/AWSRegistry"
    FromDockerfile:
      type: object
      additionalProperties: false
      description: Brood's own. BuildKit builds the image in a VM, with a cache for each team.
      required: [dockerfile]
      properties:
        dockerfile: { type: string, maxLength: 262144, description: Its text. }
        filesHash: { <<: *filesHash, description: "Names the upload that is the context: a tar, plain or compressed." }
        dockerignore: { <<: *script, description: In place of the context's `.dockerignore`. }
        target: { type: string, pattern: "^[A-Za-z][A-Za-z0-9_.-]{0,127}$", description: "The stage to build, if not the last." }
        buildArgs: &buildValues
          type: object
          description: Values for `ARG`. Sandboxes do not see them.
          maxProperties: 256
          propertyNames: { type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,255}$" }
          x-propertyNames-message: A name has up to 256 letters, digits, "_", "." and "-"
          additionalProperties: *script
        secrets: { <<: *buildValues, description: "Values for `RUN --mount=type=secret`, by id. They are not stored." }
        registryLogins:
          type: object
          description: By the registry's host. They stay outside the VM, and are not stored.
          maxProperties: 16
          additionalProperties:
            type: object
            additionalProperties: false
            required: [username, password]
            properties: { username: *credential, password: *credential }
    TemplateBuildStartV2:
      type: object
      additionalProperties: false
      description: Give one of `fromImage`, `fromTemplate` and `fromDockerfile`.
      properties:
        fromImage: *image
        fromImageRegistry: { $ref: "#/components/schemas/FromImageRegistry" }
        fromTemplate: *reference
        fromDockerfile: { $ref: "#/components/schemas/FromDockerfile" }
        diskSizeMB: { <<: *diskSizeMB, description: "Brood's own. The size of the disk in MiB, unless a template gives it." }
        steps: { type: array, maxItems: 1000, items: { $ref: "#/components/schemas/TemplateStep" } }
        startCmd: { <<: *script, description: "Started once, at build time, and still running in each sandbox." }
        readyCmd: { <<: *script, description: "Repeated until it succeeds, before the snapshot is taken." }
        force: { type: boolean, description: Ignore the cache. }
    BuildLogEntry:
      type: object
      required: [timestamp, level, message]
      properties:
        timestamp: *time
        level: { $ref: "#/components/schemas/LogLevel" }
        message: { type: string }
        step: &step { type: string, description: "`base`, a step's number from 1, or `finalize`." }
    BuildStatusReason:
      type: object
      description: Why a build failed.
      required: [message]
      properties:
        message: { type: string }
        step: *step
        logEntries: &buildLogEntries { type: array, items: { $ref: "#/components/schemas/BuildLogEntry" } }
    TemplateBuildInfo:
      type: object
      required: [templateID, buildID, status, logEntries, logs]
      properties:
        templateID: { type: string }
        buildID: { type: string }
        status: { $ref: "#/components/schemas/TemplateBuildStatus" }
        reason: { $ref: "#/components/schemas/BuildStatusReason" }
        logEntries: *buildLogEntries
        logs: { <<: *strings, description: "The same entries as text, for older clients." }
    TemplateBuildLogsResponse:
      type: object
      required: [logs]
      properties: { logs: *buildLogEntries }

    Node:
      type: object
      required: [id, status, version, hypervisor, sandboxCount, metrics]
      properties:
        id: { type: string }
        status: { type: string, enum: [ready, draining, unhealthy], description: A node is unhealthy once its lease has lapsed. }
        version: { type: string, description: Brood's. }
        hypervisor: { type: string }
        platform:
          type: object
          description: What its guests run on. Saved memory is restored only on a like hypervisor and CPU.
          required: [hypervisorVersion, accelerator, cpu, hostKernel]
          properties:
            hypervisorVersion: { type: string }
            accelerator: { type: string, enum: [kvm, tcg], description: With `tcg` guests are emulated. }
            cpu: { type: string, description: "The vendor, family and model, or `emulated`." }
            hostKernel: { type: string }
        sandboxCount: { type: integer, description: Running sandboxes. }
        sandboxStartingCount: { type: integer }
        sandboxPausedCount: { type: integer }
        createSuccesses: { type: integer, description: "Of creates and forks' children, since the server started." }
        createFails: { type: integer }
        clusterID: { type: string }
        serviceInstanceID: { type: string, description: New at each start of the server. }
        commit: { type: string, description: "Of Brood, or `unknown`." }
        machineInfo:
          type: object
          properties: { cpuFamily: { type: string }, cpuModel: { type: string }, cpuModelName: { type: string }, cpuArchitecture: { type: string } }
        address: { type: string, description: Where the other nodes reach it. }
        lastSeenAt: *time
        metrics: { $ref: "#/components/schemas/NodeMetrics" }
    NodeMetrics:
      type: object
      required: [cpuCount, memoryTotalBytes, allocatedCPU, allocatedMemoryBytes]
      properties:
        cpuCount: { type: integer }
        memoryTotalBytes: { type: integer }
        allocatedCPU: { type: integer, description: The virtual CPUs of its running sandboxes. }
        allocatedMemoryBytes: { type: integer, description: The nominal memory of its running sandboxes. }
        memoryUsedBytes: { type: integer }
        pausedAllocatedCPU: { type: integer }
        pausedAllocatedMemoryBytes: { type: integer }
        cpuPercent: { type: integer, description: Of all cores together. }
        disks:
          type: array
          description: The filesystem of the data directory.
          items:
            type: object
            properties:
              mountPoint: { type: string }
              device: { type: string }
              filesystemType: { type: string }
              usedBytes: { type: integer }
              totalBytes: { type: integer }
    DrainResult:
      type: object
      required: [moved, paused]
      properties:
        moved: { type: integer, description: Sandboxes that now run on other nodes. }
        paused: { type: integer, description: "Sandboxes left paused, since no other node could take them." }
    NewApiKey:
      type: object
      additionalProperties: false
      required: [name]
      properties:
        name: { type: string, minLength: 1, maxLength: 128, description: What the key is for. }
        team: { type: string, pattern: "^[a-z0-9_-]{1,64}$", description: "Created if new. Without it, the caller's team." }
        admin: { type: boolean, default: false, description: Whether the key may use the operator's routes. }
    ApiKey:
      type: object
      required: [id, name, team, admin, createdAt]
      properties: &apiKey
        id: { type: string }
        name: { type: string }
        team: { type: string }
        admin: { type: boolean }
        createdAt: *time
    CreatedApiKey:
      type: object
      required: [id, name, team, admin, createdAt, key]
      properties:
        <<: *apiKey
        key: { type: string }
    CheckReport:
      type: object
      required: [filesChecked, filesWithoutChecksums, faults]
      properties:
        filesChecked: { type: integer }
        filesWithoutChecksums: { type: integer, description: "These were read, but a changed bit in them would not show." }
        faults: { type: array, items: { $ref: "#/components/schemas/DataFault" } }
    DataFault:
      type: object
      required: [id, state, detail, affects]
      properties:
        id: { type: string, description: "The file in the layers directory, or the row with a damaged manifest." }
        state:
          type: string
          enum: [damaged, mended, unreadable]
          description: "`unreadable` means that a registry or the object store did not answer."
        detail: { type: string }
        affects:
          type: array
          items:
            type: object
            required: [kind, id, team]
            properties:
              kind: { type: string, enum: [sandbox, template, snapshot, build_cache] }
              id: { type: string }
              team: { type: string }
              name: { type: string }
    GarbageCollection:
      type: object
      required: [layersRemoved, bytesFreed]
      properties: { layersRemoved: { type: integer }, bytesFreed: { type: integer } }

    EventType:
      type: string
      enum:
        - sandbox.lifecycle.created
        - sandbox.lifecycle.updated
        - sandbox.lifecycle.paused
        - sandbox.lifecycle.resumed
        - sandbox.lifecycle.checkpointed
        - sandbox.lifecycle.killed
    EventTypeList: { type: array, maxItems: 16, items: { $ref: "#/components/schemas/EventType" } }
    SandboxEvent:
      type: object
      required: [id, version, type, timestamp, eventData, sandboxId, sandboxExecutionId, sandboxTemplateId, sandboxBuildId, sandboxTeamId]
      properties:
        id: { type: string, format: uuid }
        version: { type: string, enum: [v2] }
        type: { $ref: "#/components/schemas/EventType" }
        timestamp: *time
        eventData:
          type: object
          additionalProperties: true
          required: [change, message, sandbox_metadata]
          properties:
            change:
              type: string
              x-brood: true
              description: Finer than `type`.
              enum: [created, paused, resumed, slept, woke, snapshot_taken, rolled_back, reverted, updated, moved, ended]
            message: { type: string, x-brood: true }
            sandbox_metadata: { type: object, additionalProperties: { type: string } }
            key_name: { type: string, x-brood: true, description: Of the key that asked for it. }
            phases_ms: { type: object, x-brood: true, additionalProperties: { type: number }, description: Where a start's time went. }
            end_reason: { $ref: "#/components/schemas/EndReason" }
        sandboxId: { type: string }
        sandboxExecutionId: { type: string, description: New at each resume. }
        sandboxTemplateId: { type: string }
        sandboxBuildId: { type: string }
        sandboxTeamId: { type: string }
    AdminEvent:
      type: object
      required: [id, type, timestamp, eventData]
      properties:
        id: { type: string, format: uuid }
        type: { type: string, description: "Such as `admin.key.created`." }
        timestamp: *time
        eventData:
          type: object
          additionalProperties: true
          required: [message]
          properties:
            message: { type: string }
            key_name: { type: string, description: "Of the key that did it. The server's own is `root`." }
            key_id: { type: string }
    NewWebhook:
      type: object
      additionalProperties: false
      required: [name, url, events, signatureSecret]
      properties: &webhookFields
        name: { type: string, minLength: 1, maxLength: 128 }
        url: { type: string, maxLength: 2048 }
        events: { type: array, minItems: 1, maxItems: 16, items: { $ref: "#/components/schemas/EventType" } }
        signatureSecret: { type: string, minLength: 1, maxLength: 1024, description: No answer ever has it. }
        enabled: { type: boolean }
    WebhookUpdate: { type: object, additionalProperties: false, properties: *webhookFields }
    Webhook:
      type: object
      required: [id, teamId, name, createdAt, url, enabled, events]
      properties:
        id: { type: string }
        teamId: { type: string }
        name: { type: string }
        createdAt: *time
        url: { type: string }
        enabled: { type: boolean }
        events: *strings
    DeliveryStatusList: { type: array, maxItems: 4, items: &deliveryStatus { type: string, enum: [success, failed] } }
    WebhookDeliveries:
      type: object
      required: [data, nextCursor]
      properties:
        nextCursor: &optionalText { type: [string, "null"] }
        data:
          type: array
          items:
            type: object
            required: [eventId, eventType, sandboxId, attempts]
            properties:
              eventId: { type: string }
              eventType: { type: string }
              sandboxId: { type: string }
              nextAttemptAt: { <<: *time, x-brood: true }
              attempts: { type: array, items: { $ref: "#/components/schemas/WebhookAttempt" } }
    WebhookAttempt:
      type: object
      required: [id, teamId, webhookId, eventId, sandboxId, eventType, status, timestamp, durationMs, requestUrl, requestBody, requestHeaders]
      properties:
        id: { type: string }
        teamId: { type: string }
        webhookId: { type: string }
        eventId: { type: string }
        sandboxId: { type: string }
        eventType: { type: string }
        status: *deliveryStatus
        timestamp: *time
        durationMs: { type: integer }
        requestUrl: { type: string }
        requestBody: { type: string }
        requestHeaders: { type: string, description: "As JSON, without the signature." }
        responseHttpStatusCode: { type: [integer, "null"] }
        responseHeaders: *optionalText
        responseBody: { <<: *optionalText, description: Its first 1024 bytes. }
        errorMessage: *optionalText
        errorClass: { <<: *optionalText, description: "`http_error`, `dns_error`, `timeout`, `transport_error` or `request_error`." }
    WebhookStats:
      type: object
      required: [total, failed, durationMs, buckets]
      properties:
        <<: &attemptCounts
          total: { type: integer }
          failed: { type: integer }
          durationMs:
            type: object
            required: [minimum, average, maximum]
            properties: { minimum: { type: number }, average: { type: number }, maximum: { type: number } }
        buckets:
          type: array
          items: { type: object, required: [timestamp, total, failed, durationMs], properties: { timestamp: *time, <<: *attemptCounts } }

    Overview:
      type: object
      required: [team, admin, running, asleep, paused, queued, vcpus, memoryMB, endings]
      properties:
        team: { type: string }
        admin: { type: boolean }
        running: { type: integer, description: Without those that are asleep. }
        asleep: { type: integer }
        paused: { type: integer }
        queued: { type: integer, description: Waiting to start on the node that answers. }
        vcpus: { type: integer, description: Of those that are running. }
        memoryMB: { type: integer }
        storedBytes: { type: integer, description: As last measured. }
        endings: { type: object, additionalProperties: { type: integer }, description: "In the last day, by reason." }
    Quotas:
      type: object
      additionalProperties: false
      description: For the whole cluster. One that is absent is no limit.
      properties:
        sandboxes: { <<: &quota { type: integer, minimum: 0, maximum: 9007199254740991 }, description: Running or asleep. }
        vcpus: *quota
        memoryMB: *quota
        storedBytes: *quota
        timeoutSeconds: { <<: *quota, description: The longest timeout that may be asked for. }
        requestsPerSecond: { <<: *quota, description: To the API. Traffic to sandboxes does not count. }
    TeamSummary:
      type: object
      required: [teamID, quotas, use]
      properties:
        teamID: { type: string }
        quotas: { $ref: "#/components/schemas/Quotas" }
        use:
          type: object
          required: [sandboxes, vcpus, memoryMB, storedBytes, pausedSandboxes, keys]
          properties:
            sandboxes: { type: integer }
            vcpus: { type: integer }
            memoryMB: { type: integer }
            storedBytes: { type: integer, description: As last measured. }
            pausedSandboxes: { type: integer }
            keys: { type: integer }
    TeamUsage:
      type: object
      required: [starts, vcpuSeconds, gibSeconds]
      properties: { starts: { type: integer }, vcpuSeconds: { type: number }, gibSeconds: { type: number } }
    TeamMetric:
      type: object
      required: [timestamp, timestampUnix, concurrentSandboxes, sandboxStartRate]
      properties:
        timestamp: *time
        timestampUnix: { type: integer }
        concurrentSandboxes: { type: integer, description: The most that were awake at once. }
        sandboxStartRate: { type: number, description: Creates and resumes a second. }
    TeamMetricMax:
      type: object
      required: [timestamp, timestampUnix, value]
      properties: { timestamp: *time, timestampUnix: { type: integer }, value: { type: number } }
    NewSession:
      type: object
      additionalProperties: false
      properties: { link: { type: boolean } }
    Session:
      type: object
      required: [token, expiresAt]
      properties: { token: { type: string }, expiresAt: *time }
    StorageReport:
      type: object
      required: [totalBytes, kinds, largest]
      properties:
        totalBytes: { type: integer }
        kinds:
          type: array
          items:
            type: object
            required: [kind, count, bytes, freeableBytes]
            properties:
              <<: &storageUse
                kind: { type: string, enum: [sandbox, snapshot, template, volume, build_cache] }
                bytes: { type: integer, description: "All that it needs, shared or not." }
                freeableBytes: { type: integer, description: What nothing else needs. }
              count: { type: integer }
        largest:
          type: array
          items:
            type: object
            required: [kind, id, team, bytes, freeableBytes]
            properties: { <<: *storageUse, id: { type: string }, name: { type: string }, team: { type: string } }
