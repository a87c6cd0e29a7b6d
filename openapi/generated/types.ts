// Generated from openapi/openapi.yaml by `npm run generate`. Do not edit.
export interface paths {
    "/health": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Check readiness */
        get: operations["getHealth"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v2/sandboxes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List running and paused sandboxes, or those that ended */
        get: operations["listSandboxesV2"];
        put?: never;
        /**
         * Create a sandbox
         * @description Restores the snapshot of a template. The sandbox is ready for commands when the answer arrives.
         */
        post: operations["createSandboxV2"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List running sandboxes (older clients) */
        get: operations["listSandboxes"];
        put?: never;
        /** Create a sandbox (older clients) */
        post: operations["createSandbox"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes-cold": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Create a sandbox from an OCI image
         * @description The first use of an image and size pulls and boots it. Later uses restore that snapshot.
         */
        post: operations["createColdSandbox"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/metrics": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read the latest usage of several sandboxes */
        get: operations["listSandboxMetrics"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Describe a sandbox */
        get: operations["getSandbox"];
        put?: never;
        post?: never;
        /**
         * Kill a sandbox, running or paused
         * @description Its forks and snapshots live on.
         */
        delete: operations["killSandbox"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v2/sandboxes/{sandboxID}/connect": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Get a sandbox's tokens, resuming it if it is paused
         * @description May move the deadline later, never earlier.
         */
        post: operations["connectSandboxV2"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/connect": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Connect to a sandbox (older clients) */
        post: operations["connectSandbox"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/timeout": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Set the deadline, earlier or later */
        post: operations["setSandboxTimeout"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/refreshes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Keep a sandbox alive a little longer
         * @description May move the deadline later, never earlier.
         */
        post: operations["refreshSandbox"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/paused-retention": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /**
         * Set how long a sandbox is kept while paused
         * @description For one that is paused, the time counts from now.
         */
        put: operations["setPausedRetention"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/size": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        /**
         * Resize a running sandbox
         * @description Up to its template's maxima. Its vCPUs may go either way, and its memory may only grow.
         */
        patch: operations["resizeSandbox"];
        trace?: never;
    };
    "/sandboxes/{sandboxID}/metadata": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        /** Edit a sandbox's metadata */
        patch: operations["patchSandboxMetadata"];
        trace?: never;
    };
    "/sandboxes/{sandboxID}/family": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Read the whole tree that a sandbox is part of
         * @description From its oldest ancestor down, through forks and through snapshots, with those that ended.
         */
        get: operations["getSandboxFamily"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/network": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /**
         * Replace the outbound network policy
         * @description Rules that the request leaves out are cleared.
         */
        put: operations["updateSandboxNetwork"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/custom-extension-params": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read what the operator's extension keeps for a sandbox */
        get: operations["getExtensionParams"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        /** Ask the operator's extension to change it */
        patch: operations["patchExtensionParams"];
        trace?: never;
    };
    "/sandboxes/{sandboxID}/metrics": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read a sandbox's usage over time */
        get: operations["getSandboxMetrics"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v2/sandboxes/{sandboxID}/logs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read a sandbox's log */
        get: operations["getSandboxLogsV2"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/logs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read a sandbox's log (older clients) */
        get: operations["getSandboxLogs"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/egress": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List where a sandbox has tried to go
         * @description The record is kept for a day after the sandbox ends. A fork starts with an empty one.
         */
        get: operations["getSandboxEgress"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/terminations": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * List the sandboxes that ended lately, and why
         * @description The 100 that ended last, the latest first.
         */
        get: operations["listSandboxTerminations"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/termination": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Learn why a sandbox ended
         * @description The reason is kept for a day. While the sandbox is running or paused, the answer is 409.
         */
        get: operations["getSandboxTermination"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/pause": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Pause a sandbox
         * @description A paused sandbox uses no CPU or memory, and expires only if it has a retention time. If the pause fails, the sandbox runs on. The answer is 409 if it is already paused.
         */
        post: operations["pauseSandbox"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/resume": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Resume a paused sandbox
         * @description Unlike connect, this answers 409 if the sandbox is running.
         */
        post: operations["resumeSandbox"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/fork": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Fork a sandbox
         * @description Captures it once and restores each child from that instant. The source runs on, unchanged.
         */
        post: operations["forkSandbox"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/snapshots": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Snapshot a sandbox
         * @description The source runs on. Use the snapshot's id wherever a template's is asked for, to delete it too.
         */
        post: operations["createSnapshot"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sandboxes/{sandboxID}/rollback": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Return a sandbox to a snapshot of itself or of an ancestor
         * @description Memory and disk go back. The id and the tokens stay.
         */
        post: operations["rollbackSandbox"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/snapshots": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List snapshots */
        get: operations["listSnapshots"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/snapshots/{snapshotID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Describe a snapshot */
        get: operations["getSnapshot"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v2/templates": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List templates */
        get: operations["listTemplatesV2"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/templates": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List templates (older clients) */
        get: operations["listTemplates"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/templates/aliases/{alias}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Find a template by name */
        get: operations["getTemplateAlias"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/templates/tags": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Point tags at a build */
        post: operations["assignTemplateTags"];
        /** Remove tags */
        delete: operations["deleteTemplateTags"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/templates/{templateID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Describe a template and its builds */
        get: operations["getTemplate"];
        put?: never;
        post?: never;
        /**
         * Delete a template or a snapshot
         * @description Sandboxes that were created from it live on.
         */
        delete: operations["deleteTemplate"];
        options?: never;
        head?: never;
        /** Share a template or make it private (older clients) */
        patch: operations["updateTemplate"];
        trace?: never;
    };
    "/v2/templates/{templateID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Describe a template and its default build */
        get: operations["getTemplateV2"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        /** Share a template or make it private */
        patch: operations["updateTemplateV2"];
        trace?: never;
    };
    "/templates/{templateID}/builds": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a template's builds, newest first */
        get: operations["listTemplateBuilds"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/templates/{templateID}/tags": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a template's tags */
        get: operations["listTemplateTags"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/templates/{templateID}/push": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Publish a template's disk as an overlaybd image */
        post: operations["pushTemplate"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v3/templates": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Request a build
         * @description Creates the template if its name is new. The build waits until it is started.
         */
        post: operations["requestTemplateBuild"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/templates/{templateID}/files/{hash}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Ask where to upload the files of a COPY step */
        get: operations["getTemplateFileUpload"];
        /**
         * Upload the files of a COPY step
         * @description Use the URL that the GET returned. It authorises itself, so no key is needed.
         */
        put: operations["uploadTemplateFiles"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v2/templates/{templateID}/builds/{buildID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Start a build
         * @description If it fails, the template's previous build stays in service.
         */
        post: operations["startTemplateBuild"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/templates/{templateID}/builds/{buildID}/status": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Poll a build */
        get: operations["getTemplateBuildStatus"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/templates/{templateID}/builds/{buildID}/logs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read a build's log */
        get: operations["getTemplateBuildLogs"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/nodes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the cluster's nodes */
        get: operations["listNodes"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/nodes/{nodeID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Describe a node */
        get: operations["getNode"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/nodes/{nodeID}/check": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Read all that a node stores, and name what is damaged
         * @description It takes as long as reading the data does. A damaged file that the object store has is mended.
         */
        post: operations["checkNode"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/nodes/{nodeID}/drain": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Move every sandbox off a node
         * @description The node takes no new sandbox. Its own are paused, uploaded and resumed elsewhere.
         */
        post: operations["drainNode"];
        /** Let a drained node take sandboxes again */
        delete: operations["undrainNode"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api-keys": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List API keys */
        get: operations["listApiKeys"];
        put?: never;
        /** Create an API key */
        post: operations["createApiKey"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/api-keys/{apiKeyID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /** Revoke an API key */
        delete: operations["deleteApiKey"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/gc": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /** Remove the layers that nothing refers to */
        post: operations["collectGarbage"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/metrics": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read this node's Prometheus metrics */
        get: operations["getMetrics"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/volumes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List volumes */
        get: operations["listVolumes"];
        put?: never;
        /** Create a volume */
        post: operations["createVolume"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/volumes/{volumeID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Describe a volume, with a new token */
        get: operations["getVolume"];
        put?: never;
        post?: never;
        /**
         * Delete a volume
         * @description Sandboxes that have a shared volume mounted get I/O errors from then on. A drive that is mounted is a conflict.
         */
        delete: operations["deleteVolume"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/volumecontent/{volumeID}/path": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Describe a file, a directory or a link */
        get: operations["getVolumePath"];
        put?: never;
        post?: never;
        /** Remove a path, with all below it */
        delete: operations["deleteVolumePath"];
        options?: never;
        head?: never;
        /** Change an owner or a mode */
        patch: operations["updateVolumePath"];
        trace?: never;
    };
    "/volumecontent/{volumeID}/dir": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a directory */
        get: operations["listVolumeDirectory"];
        put?: never;
        /** Make a directory */
        post: operations["makeVolumeDirectory"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/volumecontent/{volumeID}/file": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Download a file */
        get: operations["readVolumeFile"];
        /** Upload a file */
        put: operations["writeVolumeFile"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/secrets": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List secrets */
        get: operations["listSecrets"];
        put?: never;
        /** Create a secret */
        post: operations["createSecret"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/secrets/{secretID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Describe a secret */
        get: operations["getSecret"];
        put?: never;
        /**
         * Give a secret a new value
         * @description Running sandboxes use it within 5 seconds.
         */
        post: operations["updateSecret"];
        /**
         * Delete a secret
         * @description Within 5 seconds, requests go on without the headers that need it.
         */
        delete: operations["deleteSecret"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/secret-keys/rotation": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Encrypt all secrets under a new key
         * @description A server that keeps its keys in its data directory makes one. Otherwise it is the first of `BROOD_SECRET_KEYS`.
         */
        post: operations["rotateSecretKey"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/events/stream": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Follow events as they happen
         * @description Server-sent events, in one order that all nodes agree on. Each `data` is a `SandboxEvent`, or for an admin key perhaps an `AdminEvent`. To go on after a break, on any node, send the last `id` in `Last-Event-ID`.
         */
        get: operations["streamEvents"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/events/admin": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List what admin keys have done */
        get: operations["listAdminEvents"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/events/sandboxes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the team's events */
        get: operations["listEvents"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/events/sandboxes/{sandboxID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List one sandbox's events */
        get: operations["listSandboxEvents"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/events/webhooks": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List webhooks */
        get: operations["listWebhooks"];
        put?: never;
        /** Have events sent to a URL */
        post: operations["createWebhook"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/events/webhooks/{webhookID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Describe a webhook */
        get: operations["getWebhook"];
        put?: never;
        post?: never;
        /** Delete a webhook, with its deliveries */
        delete: operations["deleteWebhook"];
        options?: never;
        head?: never;
        /** Change a webhook */
        patch: operations["updateWebhook"];
        trace?: never;
    };
    "/events/webhooks/{webhookID}/deliveries": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List a webhook's attempts, by event */
        get: operations["listWebhookDeliveries"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/events/webhooks/{webhookID}/stats": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Count a webhook's attempts
         * @description By default, those of the last 24 hours.
         */
        get: operations["getWebhookStats"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/overview": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Learn whose key this is, and how that team's sandboxes are doing */
        get: operations["getOverview"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/teams": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** List the teams that have a key, a quota or anything else */
        get: operations["listTeams"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/teams/{teamID}": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read a team's quotas and use */
        get: operations["getTeam"];
        put?: never;
        post?: never;
        /**
         * Delete a team, with all that it owns
         * @description Its keys go first. If the call fails midway, repeat it. The team's usage is kept.
         */
        delete: operations["deleteTeam"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/teams/{teamID}/quotas": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        /**
         * Replace a team's quotas
         * @description Every node applies them within 2 seconds. What already runs is left alone.
         */
        put: operations["setTeamQuotas"];
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/teams/{teamID}/usage": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Add up what a team's sandboxes have used
         * @description By their sizes, while they were awake. Beyond 7 days it is known by the day, in UTC.
         */
        get: operations["getTeamUsage"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/teams/{teamID}/metrics": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read how many sandboxes a team ran and started over time */
        get: operations["getTeamMetrics"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/teams/{teamID}/metrics/max": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Find the peak of one of those */
        get: operations["getTeamMetricMax"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/sessions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Get a token that stands for this key
         * @description The console keeps it in place of the key. It lasts 7 days, or until its key is revoked. With `link` it lasts 5 minutes, and can only be sent to this route, once, in exchange for a session.
         */
        post: operations["createSession"];
        /** End the session that makes this call */
        delete: operations["deleteSession"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/storage": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * Learn what takes the disk
         * @description It covers the whole cluster, and leaves out what running sandboxes have written since their last capture.
         */
        get: operations["getStorage"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/build-cache": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        post?: never;
        /**
         * Empty the build cache
         * @description No template is harmed. Later builds run their steps again.
         */
        delete: operations["pruneBuildCache"];
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/.well-known/openid-configuration": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Learn where the keys of identity tokens are */
        get: operations["getOpenIdConfiguration"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/.well-known/jwks.json": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /** Read the public keys of identity tokens */
        get: operations["getSigningKeys"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        Error: {
            /** @description The HTTP status. */
            code: number;
            message: string;
            /** @description A stable name for the cause, for programs. */
            error_code?: string;
            /** @description Finds the request in the server's log. */
            requestID?: string;
        };
        /** @description Seconds from now until the sandbox is killed or paused. */
        Timeout: number;
        /** @description Virtual CPUs. */
        CpuCount: number;
        /** @description Memory in MiB. */
        MemoryMB: number;
        /**
         * @description `ended` is shown only to those who ask for it.
         * @enum {string}
         */
        SandboxState: "running" | "paused" | "ended";
        /**
         * @description Only `host_fault` is the infrastructure's doing.
         * @enum {string}
         */
        EndReason: "killed" | "timed_out" | "expired" | "out_of_memory" | "guest_panic" | "guest_shutdown" | "host_fault";
        EndReasonList: components["schemas"]["EndReason"][];
        SandboxStateList: components["schemas"]["SandboxState"][];
        SandboxIdList: string[];
        /** @enum {string} */
        LogLevel: "debug" | "info" | "warn" | "error";
        /** @description Labels of your own, which the list can filter by. */
        SandboxMetadata: {
            [key: string]: string;
        };
        /** @description The keys to set. Null removes one. */
        MetadataPatch: {
            [key: string]: string | null;
        };
        /** @description Environment variables for every command. */
        EnvVars: {
            [key: string]: string;
        };
        SandboxNetworkConfig: {
            /** @description Addresses, CIDR ranges and domain patterns that may be reached. These win over `denyOut`. */
            allowOut?: string[];
            /** @description Addresses and CIDR ranges that may not be reached. */
            denyOut?: string[];
            /** @description IPv4 addresses that answer the sandbox's look-ups. If `allowOut` has a domain, they may be reached too. */
            dnsServers?: string[];
            /** @description A SOCKS5 server that takes all the TCP which the policy allows. */
            egressProxy?: {
                /** @description `host:port`. */
                address: string;
                username?: string;
                password?: string;
                tls?: {
                    enabled: boolean;
                    /** @description The name in its certificate, if not its host. */
                    serverName?: string;
                    /** @description As PEM, in place of the public roots. */
                    caCert?: string;
                } | null;
            } | null;
            /** @description Headers to set on HTTPS requests, by site: a name, or `*.suffix`. A value may have the placeholders of secrets and identity tokens. A rule opens nothing that the policy denies. */
            rules?: {
                [key: string]: {
                    transform?: {
                        headers?: {
                            [key: string]: string;
                        };
                    };
                }[];
            } | null;
            /** @description False hides the servers that are bound to the guest's loopback from the proxy. */
            exposeLocalhostPorts?: boolean;
            /** @description If false, requests to the sandbox's ports need its `e2b-traffic-access-token` header. */
            allowPublicTraffic?: boolean | null;
            /** @description The `Host` header that servers in the sandbox see. `${PORT}` stands for the port. */
            maskRequestHost?: string;
            /** @description Ports whose servers speak TLS, which the proxy then uses towards them. */
            httpsPorts?: number[];
        };
        SandboxNetworkInForce: {
            /** @description Addresses, CIDR ranges and domain patterns that may be reached. These win over `denyOut`. */
            allowOut?: string[];
            /** @description Addresses and CIDR ranges that may not be reached. */
            denyOut?: string[];
            /** @description IPv4 addresses that answer the sandbox's look-ups. If `allowOut` has a domain, they may be reached too. */
            dnsServers?: string[];
            egressProxy?: {
                address: string;
                username?: string;
                tls?: {
                    enabled: boolean;
                    serverName?: string;
                };
            };
            /** @description Without the headers that have a random placeholder. */
            rules?: {
                [key: string]: {
                    transform?: {
                        headers?: {
                            [key: string]: string;
                        };
                    };
                }[];
            };
            /** @description False hides the servers that are bound to the guest's loopback from the proxy. */
            exposeLocalhostPorts?: boolean;
            allowPublicTraffic?: boolean;
            /** @description The `Host` header that servers in the sandbox see. `${PORT}` stands for the port. */
            maskRequestHost?: string;
            /** @description Ports whose servers speak TLS, which the proxy then uses towards them. */
            httpsPorts?: number[];
        };
        SandboxNetworkUpdateConfig: {
            /** @description Addresses, CIDR ranges and domain patterns that may be reached. These win over `denyOut`. */
            allowOut?: string[];
            /** @description Addresses and CIDR ranges that may not be reached. */
            denyOut?: string[];
            /** @description IPv4 addresses that answer the sandbox's look-ups. If `allowOut` has a domain, they may be reached too. */
            dnsServers?: string[];
            /** @description A SOCKS5 server that takes all the TCP which the policy allows. */
            egressProxy?: {
                /** @description `host:port`. */
                address: string;
                username?: string;
                password?: string;
                tls?: {
                    enabled: boolean;
                    /** @description The name in its certificate, if not its host. */
                    serverName?: string;
                    /** @description As PEM, in place of the public roots. */
                    caCert?: string;
                } | null;
            } | null;
            /** @description Headers to set on HTTPS requests, by site: a name, or `*.suffix`. A value may have the placeholders of secrets and identity tokens. A rule opens nothing that the policy denies. */
            rules?: {
                [key: string]: {
                    transform?: {
                        headers?: {
                            [key: string]: string;
                        };
                    };
                }[];
            } | null;
            /** @description False denies every destination that `allowOut` does not list. */
            allow_internet_access?: boolean;
        };
        SandboxAutoResumeConfig: {
            /** @description Whether traffic to the paused sandbox resumes it. */
            enabled: boolean;
        };
        EgressRecord: {
            entries: components["schemas"]["EgressEntry"][];
            /** @description It has its 1000 entries, so new kinds of attempt are left out. */
            isFull: boolean;
        };
        EgressEntry: {
            /** @enum {string} */
            kind: "lookup" | "connection" | "header";
            /** @description A name if one is known, else the address. */
            host: string;
            /** @description What the guest dialled, unless the server dialled by name. */
            address?: string;
            port?: number;
            /** @enum {string} */
            protocol?: "tcp" | "udp";
            /** @description For a header, whether it was set. */
            allowed: boolean;
            /** @description What decided: an entry of the policy, `not in allowOut`, `operator` or `default`. */
            rule: string;
            header?: string;
            /** @description The name of a secret or token in that header. */
            secret?: string;
            /** @description Why a connection failed, or a header was left out. */
            detail?: string;
            count: number;
            /** Format: date-time */
            lastAt: string;
        };
        NewSecret: {
            /** @description It is kept in lower case. */
            name: string;
            /** @description Up to 64 KiB. */
            value: string;
            /** @description Up to 32 entries and 8 KiB, which are not secret. */
            metadata?: {
                [key: string]: string;
            };
            /** @description Then its placeholder cannot be guessed, and is filled only in a request that carries it. */
            randomizedPlaceholder?: boolean;
        };
        SecretUpdate: {
            /** @description Up to 64 KiB. */
            value: string;
            /** @description Up to 32 entries and 8 KiB, which are not secret. */
            metadata?: {
                [key: string]: string;
            };
        };
        Secret: {
            secretID: string;
            name: string;
            currentVersion: number;
            /** @description Up to 32 entries and 8 KiB, which are not secret. */
            metadata: {
                [key: string]: string;
            };
            /** Format: date-time */
            createdAt: string;
            /** Format: date-time */
            updatedAt: string;
            /** @description What stands for it in a header rule. */
            placeholder?: string;
            randomizedPlaceholder: boolean;
        };
        /** @description A shared directory, as in E2B. With `sizeMB`, `mode`, `image` or `fromVolume` it is a drive, as in AgentENV. */
        NewVolume: {
            /** @description Unique in the team. */
            name: string;
            /** @description The size of a shared volume in MiB. Without it, the server's `BROOD_VOLUME_SIZE`. */
            limitMB?: number;
            /** @description The size of a drive in MiB. Without it 65536. */
            sizeMB?: number;
            /**
             * @description One writer at a time, or any number of readers.
             * @enum {string}
             */
            mode?: "exclusive" | "ro";
            /** @description An OCI image that gives a drive its first content. */
            image?: string;
            /** @description A drive to clone. It must not have a writer. */
            fromVolume?: string;
        };
        Volume: {
            volumeID: string;
            name: string;
            /** @enum {string} */
            mode: "shared" | "exclusive" | "ro";
            /**
             * @description A volume is listed once it can be mounted.
             * @enum {string}
             */
            status: "ready";
            /** @description The most that it can hold, in MiB. */
            sizeMB: number;
            /** Format: date-time */
            createdAt: string;
        };
        VolumeAndToken: {
            volumeID: string;
            name: string;
            /** @enum {string} */
            mode: "shared" | "exclusive" | "ro";
            /**
             * @description A volume is listed once it can be mounted.
             * @enum {string}
             */
            status: "ready";
            /** @description The most that it can hold, in MiB. */
            sizeMB: number;
            /** Format: date-time */
            createdAt: string;
            /** @description Opens a shared volume's content for 24 hours. A drive's is empty. */
            token: string;
            /** @description Unless they are given a URL, the SDKs seek the content at `https://api.<domain>`. */
            domain?: string;
        };
        VolumeEntry: {
            name: string;
            /** @enum {string} */
            type: "file" | "directory" | "symlink" | "unknown";
            /** @description From the volume's root. */
            path: string;
            size: number;
            mode: number;
            uid: number;
            gid: number;
            /** Format: date-time */
            atime: string;
            /** Format: date-time */
            mtime: string;
            /** Format: date-time */
            ctime: string;
            /** @description Where a link points. */
            target?: string;
        };
        VolumeOwnership: {
            uid?: number;
            gid?: number;
            mode?: number;
        };
        SandboxVolumeMount: {
            /** @description A volume's name or id. */
            name: string;
            /** @description Absolute, in normal form, and inside no other mount. */
            path: string;
            readOnly?: boolean;
        };
        AttachedDrive: {
            driveID: string;
            /** @description Without it the drive is empty. */
            source?: {
                image: string;
            };
            /** @description By default, true for an image and false for an empty drive. */
            readOnly?: boolean;
            /** @description By default `/mnt/<driveID>`. */
            mountPath?: string;
            /** @description Shows only this directory of the drive. */
            subPath?: string;
            /** @description By default 16384. */
            diskSizeMB?: number;
        };
        /** @description Whatever the operator's extension makes of it, up to 64 KiB. */
        ExtensionParams: {
            [key: string]: unknown;
        };
        NewSandboxV2: {
            /** @description A template's id, `name` or `name:tag`, a snapshot's id, or an image with its registry's host. */
            templateID: string;
            /**
             * @description Seconds from now until it is killed or paused.
             * @default 300
             */
            timeout?: number;
            cpuCount?: components["schemas"]["CpuCount"];
            memoryMB?: components["schemas"]["MemoryMB"];
            /** @description The size of the disk in MiB. */
            diskSizeMB?: number;
            metadata?: components["schemas"]["SandboxMetadata"];
            envVars?: components["schemas"]["EnvVars"];
            /** @description Seconds of idleness after which it sleeps until its next request. 0 is never. Without it, the server's default. */
            idleTimeout?: number;
            /** @description How long it is kept while paused. Null is as long as the server allows, which by default is for ever. */
            pausedRetentionSeconds?: number | null;
            /** @description Pause at the deadline instead of killing. */
            autoPause?: boolean;
            /** @description False makes that pause keep only the disk. */
            autoPauseMemory?: boolean;
            autoResume?: components["schemas"]["SandboxAutoResumeConfig"];
            /** @description False denies every destination that `allowOut` does not list. */
            allow_internet_access?: boolean;
            network?: components["schemas"]["SandboxNetworkConfig"];
            /** @description For the SDK, which starts the MCP gateway in the sandbox itself. */
            mcp?: {
                [key: string]: unknown;
            } | null;
            iam?: {
                /** @description Up to 5 identity tokens, by name, for header rules to send. */
                tokens?: {
                    [key: string]: {
                        audience: string;
                        tokenType: string;
                    };
                };
            } | null;
            volumeMounts?: components["schemas"]["SandboxVolumeMount"][];
            customExtensionParams?: components["schemas"]["ExtensionParams"];
        };
        NewSandbox: {
            /** @description A template's id, `name` or `name:tag`, a snapshot's id, or an image with its registry's host. */
            templateID: string;
            /**
             * @description Seconds from now until it is killed or paused.
             * @default 15
             */
            timeout?: number;
            /** @description Whether the sandbox's daemon demands `envdAccessToken`. */
            secure?: boolean;
            cpuCount?: components["schemas"]["CpuCount"];
            memoryMB?: components["schemas"]["MemoryMB"];
            /** @description The size of the disk in MiB. */
            diskSizeMB?: number;
            metadata?: components["schemas"]["SandboxMetadata"];
            envVars?: components["schemas"]["EnvVars"];
            /** @description Seconds of idleness after which it sleeps until its next request. 0 is never. Without it, the server's default. */
            idleTimeout?: number;
            /** @description How long it is kept while paused. Null is as long as the server allows, which by default is for ever. */
            pausedRetentionSeconds?: number | null;
            /** @description Pause at the deadline instead of killing. */
            autoPause?: boolean;
            /** @description False makes that pause keep only the disk. */
            autoPauseMemory?: boolean;
            autoResume?: components["schemas"]["SandboxAutoResumeConfig"];
            /** @description False denies every destination that `allowOut` does not list. */
            allow_internet_access?: boolean;
            network?: components["schemas"]["SandboxNetworkConfig"];
            /** @description For the SDK, which starts the MCP gateway in the sandbox itself. */
            mcp?: {
                [key: string]: unknown;
            } | null;
            iam?: {
                /** @description Up to 5 identity tokens, by name, for header rules to send. */
                tokens?: {
                    [key: string]: {
                        audience: string;
                        tokenType: string;
                    };
                };
            } | null;
            volumeMounts?: components["schemas"]["SandboxVolumeMount"][];
            customExtensionParams?: components["schemas"]["ExtensionParams"];
        };
        NewColdSandbox: {
            /** @description An OCI image, such as `registry.example/name:tag`. */
            image: string;
            /**
             * @description Seconds from now until it is killed or paused.
             * @default 300
             */
            timeout?: number;
            /** @description Whether the sandbox's daemon demands `envdAccessToken`. */
            secure?: boolean;
            /** @description False denies every destination that `allowOut` does not list. */
            allowInternetAccess?: boolean;
            attachedDrives?: components["schemas"]["AttachedDrive"][];
            /** @description Kernel arguments. Those that `BROOD_BOOT_ARG_PREFIXES` does not allow are dropped. */
            extraBootArgs?: string;
            cpuCount?: components["schemas"]["CpuCount"];
            memoryMB?: components["schemas"]["MemoryMB"];
            /** @description The size of the disk in MiB. */
            diskSizeMB?: number;
            metadata?: components["schemas"]["SandboxMetadata"];
            envVars?: components["schemas"]["EnvVars"];
            /** @description Seconds of idleness after which it sleeps until its next request. 0 is never. Without it, the server's default. */
            idleTimeout?: number;
            /** @description How long it is kept while paused. Null is as long as the server allows, which by default is for ever. */
            pausedRetentionSeconds?: number | null;
            /** @description Pause at the deadline instead of killing. */
            autoPause?: boolean;
            /** @description False makes that pause keep only the disk. */
            autoPauseMemory?: boolean;
            autoResume?: components["schemas"]["SandboxAutoResumeConfig"];
            /** @description False denies every destination that `allowOut` does not list. */
            allow_internet_access?: boolean;
            network?: components["schemas"]["SandboxNetworkConfig"];
            /** @description For the SDK, which starts the MCP gateway in the sandbox itself. */
            mcp?: {
                [key: string]: unknown;
            } | null;
            iam?: {
                /** @description Up to 5 identity tokens, by name, for header rules to send. */
                tokens?: {
                    [key: string]: {
                        audience: string;
                        tokenType: string;
                    };
                };
            } | null;
            volumeMounts?: components["schemas"]["SandboxVolumeMount"][];
            customExtensionParams?: components["schemas"]["ExtensionParams"];
        };
        ConnectSandboxV2: {
            /**
             * @description Seconds from now until it is killed or paused.
             * @default 300
             */
            timeout?: number;
            /** @description False boots a paused sandbox afresh from its disk. */
            memory?: boolean;
            cpuCount?: components["schemas"]["CpuCount"];
            memoryMB?: components["schemas"]["MemoryMB"];
        };
        SandboxSize: {
            cpuCount?: components["schemas"]["CpuCount"];
            memoryMB?: components["schemas"]["MemoryMB"];
        };
        PausedRetentionRequest: {
            /** @description How long it is kept while paused. Null is as long as the server allows, which by default is for ever. */
            pausedRetentionSeconds: number | null;
        };
        ConnectSandbox: {
            timeout: components["schemas"]["Timeout"];
            /** @description False boots a paused sandbox afresh from its disk. */
            memory?: boolean;
        };
        ResumedSandbox: {
            /**
             * @description Seconds from now until it is killed or paused.
             * @default 15
             */
            timeout?: number;
            /** @description False boots a paused sandbox afresh from its disk. */
            memory?: boolean;
            /** @description Replaces the choice made at creation. */
            autoPause?: boolean;
        };
        SandboxTimeoutRequest: {
            timeout: components["schemas"]["Timeout"];
        };
        SandboxRefreshRequest: {
            /**
             * @description Seconds from now.
             * @default 15
             */
            duration?: number;
        };
        SandboxPauseRequest: {
            /**
             * @description False keeps only the disk, so the next start is a boot.
             * @default true
             */
            memory?: boolean;
            /** @description If the sandbox's daemon is silent, answer 503 and let it run on. */
            requireHealthyGuest?: boolean;
        };
        SandboxSnapshotRequest: {
            /** @description `name` or `name:tag`. A name in use moves to the new snapshot. */
            name?: string;
            /**
             * @description False keeps only the disk, so the next start is a boot.
             * @default true
             */
            memory?: boolean;
        };
        SandboxForkRequest: {
            /** @description How many children. Without it, as many as `children` has, or one. */
            count?: number;
            metadata?: components["schemas"]["SandboxMetadata"];
            envVars?: components["schemas"]["EnvVars"];
            /** @description For each child, what to add to the parent's metadata and variables and to those given for all. */
            children?: {
                metadata?: components["schemas"]["SandboxMetadata"];
                envVars?: components["schemas"]["EnvVars"];
            }[];
            /**
             * @description Seconds from now until each child is killed or paused.
             * @default 300
             */
            timeout?: number;
        };
        SandboxRollbackRequest: {
            /** @description The id or name of a snapshot of this sandbox or of an ancestor. */
            snapshotID: string;
        };
        /** @description What a client needs to reach a running sandbox. */
        Sandbox: {
            sandboxID: string;
            templateID: string;
            /** @description The template's name. */
            alias?: string;
            /** @description Means nothing, but E2B's clients require it. */
            clientID: string;
            /** @description The protocol version of the daemon in the sandbox. */
            envdVersion: string;
            /** @description The sandbox's ports are at `<port>-<sandboxID>.<domain>`. */
            domain: string;
            /** @description Goes to the sandbox's daemon as `X-Access-Token`. */
            envdAccessToken?: string;
            cpuCount?: number;
            memoryMB?: number;
            /** @description Present if `allowPublicTraffic` is false. */
            trafficAccessToken?: string | null;
            /** @description Settings that are unlikely to do what was meant. */
            warnings?: string[];
        };
        ListedSandbox: {
            sandboxID: string;
            templateID: string;
            /** @description The template's name. */
            alias?: string;
            /** @description Means nothing, but E2B's clients require it. */
            clientID: string;
            /** @description The protocol version of the daemon in the sandbox. */
            envdVersion: string;
            state: components["schemas"]["SandboxState"];
            /** Format: date-time */
            startedAt: string;
            /**
             * Format: date-time
             * @description The deadline of a running sandbox.
             */
            endAt: string;
            cpuCount: number;
            memoryMB: number;
            diskSizeMB: number;
            metadata?: components["schemas"]["SandboxMetadata"];
            volumeMounts?: components["schemas"]["SandboxVolumeMount"][];
            /** @description The most that a sandbox can have without a boot. */
            maxCpuCount?: number;
            /** @description The most that a sandbox can have without a boot. */
            maxMemoryMB?: number;
            /** @description Null if it is kept until it is killed. */
            pausedRetentionSeconds: number | null;
            /**
             * Format: date-time
             * @description When a paused sandbox with a retention time ends.
             */
            expiresAt: string | null;
            teamID?: string;
            /** @description Seconds of idleness after which it sleeps. */
            idleTimeout?: number;
            /** @description It counts as running, but has no VM until its next request. */
            asleep?: boolean;
            termination?: components["schemas"]["SandboxTermination"];
            /** @description The sandbox that this one was forked from. */
            parentSandboxID?: string;
            /** @description The node that runs or holds it. */
            nodeID?: string;
            /** @description Whether a paused sandbox has reached the object store, and so outlives its node. */
            uploaded?: boolean;
        };
        SandboxDetail: {
            sandboxID: string;
            templateID: string;
            /** @description The template's name. */
            alias?: string;
            /** @description Means nothing, but E2B's clients require it. */
            clientID: string;
            /** @description The protocol version of the daemon in the sandbox. */
            envdVersion: string;
            state: components["schemas"]["SandboxState"];
            /** Format: date-time */
            startedAt: string;
            /**
             * Format: date-time
             * @description The deadline of a running sandbox.
             */
            endAt: string;
            cpuCount: number;
            memoryMB: number;
            diskSizeMB: number;
            metadata?: components["schemas"]["SandboxMetadata"];
            volumeMounts?: components["schemas"]["SandboxVolumeMount"][];
            /** @description The most that a sandbox can have without a boot. */
            maxCpuCount?: number;
            /** @description The most that a sandbox can have without a boot. */
            maxMemoryMB?: number;
            /** @description Null if it is kept until it is killed. */
            pausedRetentionSeconds: number | null;
            /**
             * Format: date-time
             * @description When a paused sandbox with a retention time ends.
             */
            expiresAt: string | null;
            teamID?: string;
            /** @description Seconds of idleness after which it sleeps. */
            idleTimeout?: number;
            /** @description It counts as running, but has no VM until its next request. */
            asleep?: boolean;
            termination?: components["schemas"]["SandboxTermination"];
            /** @description The sandbox that this one was forked from. */
            parentSandboxID?: string;
            /** @description The node that runs or holds it. */
            nodeID?: string;
            /** @description Whether a paused sandbox has reached the object store, and so outlives its node. */
            uploaded?: boolean;
            /** @description The sandbox's ports are at `<port>-<sandboxID>.<domain>`. */
            domain?: string;
            /** @description Goes to the sandbox's daemon as `X-Access-Token`. */
            envdAccessToken?: string;
            allowInternetAccess?: boolean | null;
            network?: components["schemas"]["SandboxNetworkInForce"];
            lifecycle?: components["schemas"]["SandboxLifecycle"];
            /**
             * @description What a paused sandbox kept.
             * @enum {string}
             */
            pauseMode?: "full" | "filesystem";
            /** @description Present from when a host fault put the sandbox back to its last pause, until its next pause. */
            reverted?: {
                /**
                 * Format: date-time
                 * @description When its VM was found to be lost.
                 */
                at: string;
                /**
                 * Format: date-time
                 * @description When the state that it went back to was saved.
                 */
                to: string;
            };
        };
        SandboxLifecycle: {
            /** @enum {string} */
            onTimeout: "kill" | "pause";
            autoResume: boolean;
        };
        /** @description Exactly one of the two is present. */
        SandboxForkResult: {
            sandbox?: components["schemas"]["Sandbox"];
            error?: components["schemas"]["Error"];
        };
        SandboxTermination: {
            sandboxID: string;
            reason: components["schemas"]["EndReason"];
            detail?: string;
            /** @description Its last pause or rollback, if it ended unasked. It lasts as long as this record. */
            snapshotID?: string;
            /** Format: date-time */
            endedAt: string;
        };
        SnapshotInfo: {
            snapshotID: string;
            names: string[];
            /** @description The sandbox that it was taken of. */
            sandboxID?: string;
            /** Format: date-time */
            createdAt?: string;
            /** Format: date-time */
            updatedAt?: string;
            cpuCount?: number;
            memoryMB?: number;
            diskSizeMB?: number;
            /** @description Whether it has reached the object store. */
            uploaded?: boolean;
        };
        Family: {
            /** @description Oldest first. */
            sandboxes: {
                sandboxID: string;
                templateID: string;
                /** @description The template's name. */
                alias?: string;
                /** @description Means nothing, but E2B's clients require it. */
                clientID: string;
                /** @description The protocol version of the daemon in the sandbox. */
                envdVersion: string;
                state: components["schemas"]["SandboxState"];
                /** Format: date-time */
                startedAt: string;
                /**
                 * Format: date-time
                 * @description The deadline of a running sandbox.
                 */
                endAt: string;
                cpuCount: number;
                memoryMB: number;
                diskSizeMB: number;
                metadata?: components["schemas"]["SandboxMetadata"];
                volumeMounts?: components["schemas"]["SandboxVolumeMount"][];
                /** @description The most that a sandbox can have without a boot. */
                maxCpuCount?: number;
                /** @description The most that a sandbox can have without a boot. */
                maxMemoryMB?: number;
                /** @description Null if it is kept until it is killed. */
                pausedRetentionSeconds: number | null;
                /**
                 * Format: date-time
                 * @description When a paused sandbox with a retention time ends.
                 */
                expiresAt: string | null;
                teamID?: string;
                /** @description Seconds of idleness after which it sleeps. */
                idleTimeout?: number;
                /** @description It counts as running, but has no VM until its next request. */
                asleep?: boolean;
                termination?: components["schemas"]["SandboxTermination"];
                /** @description The sandbox that this one was forked from. */
                parentSandboxID?: string;
                /** @description The node that runs or holds it. */
                nodeID?: string;
                /** @description Whether a paused sandbox has reached the object store, and so outlives its node. */
                uploaded?: boolean;
                /** @description Its parent, or the sandbox whose snapshot it was created from. */
                sourceSandboxID?: string;
                /** @description That snapshot, while it exists. */
                sourceSnapshotID?: string;
            }[];
            snapshots: components["schemas"]["SnapshotInfo"][];
            /** @description False beyond 2000 sandboxes or snapshots. The nearest to the root are given. */
            isWhole: boolean;
        };
        /** @description One sample. Sizes are in bytes. */
        SandboxMetric: {
            /** Format: date-time */
            timestamp: string;
            /** @description The same time in Unix seconds. */
            timestampUnix: number;
            cpuCount: number;
            cpuUsedPct: number;
            memUsed: number;
            memTotal: number;
            memCache: number;
            diskUsed: number;
            diskTotal: number;
        };
        SandboxesWithMetrics: {
            /** @description By sandbox id. */
            sandboxes: {
                [key: string]: components["schemas"]["SandboxMetric"];
            };
        };
        SandboxLogEntry: {
            /** Format: date-time */
            timestamp: string;
            level: components["schemas"]["LogLevel"];
            message: string;
            fields: {
                [key: string]: string;
            };
        };
        SandboxLog: {
            /** Format: date-time */
            timestamp: string;
            /** @description The entry as JSON text, with a `level`. */
            line: string;
        };
        SandboxLogs: {
            logs: components["schemas"]["SandboxLog"][];
            logEntries: components["schemas"]["SandboxLogEntry"][];
        };
        SandboxLogsV2Response: {
            logs: components["schemas"]["SandboxLogEntry"][];
        };
        /** @enum {string} */
        TemplateBuildStatus: "waiting" | "building" | "ready" | "error";
        TemplateBuildStatusList: components["schemas"]["TemplateBuildStatus"][];
        TagFilter: string[];
        /** @description A tag has letters, digits, `.`, `_` and `-`. */
        TagList: string[];
        Template: {
            templateID: string;
            /** @description The build in service, or else the latest. */
            buildID: string;
            buildStatus: components["schemas"]["TemplateBuildStatus"];
            names: string[];
            /** @description The names again, for older clients. */
            aliases: string[];
            /** @description Whether other teams can create sandboxes from it. */
            public: boolean;
            cpuCount: number;
            memoryMB: number;
            /** @description The most that a sandbox can have without a boot. */
            maxCpuCount?: number;
            /** @description The most that a sandbox can have without a boot. */
            maxMemoryMB?: number;
            diskSizeMB: number;
            envdVersion: string;
            /** Format: date-time */
            createdAt: string;
            /** Format: date-time */
            updatedAt: string;
            /** @description Brood knows teams, not people. */
            createdBy: null;
            /** Format: date-time */
            lastSpawnedAt: string | null;
            /** @description How many sandboxes were created from it. */
            spawnCount: number;
            buildCount: number;
            /** @description Whether it is built in. */
            isDefault: boolean;
        };
        /** @description Here `buildStatus` is that of the newest build for the tag `default`, which may be under way. */
        TemplateV2: {
            templateID: string;
            /** @description The build in service, or else the latest. */
            buildID: string;
            buildStatus: components["schemas"]["TemplateBuildStatus"];
            names: string[];
            /** @description The names again, for older clients. */
            aliases: string[];
            /** @description Whether other teams can create sandboxes from it. */
            public: boolean;
            cpuCount: number;
            memoryMB: number;
            /** @description The most that a sandbox can have without a boot. */
            maxCpuCount?: number;
            /** @description The most that a sandbox can have without a boot. */
            maxMemoryMB?: number;
            diskSizeMB: number;
            envdVersion: string;
            /** Format: date-time */
            createdAt: string;
            /** Format: date-time */
            updatedAt: string;
            /** @description Brood knows teams, not people. */
            createdBy: null;
            /** Format: date-time */
            lastSpawnedAt: string | null;
            /** @description How many sandboxes were created from it. */
            spawnCount: number;
            buildCount: number;
            /** @description Whether it is built in. */
            isDefault: boolean;
            defaultBuild?: components["schemas"]["TemplateBuild"];
        };
        TemplateWithBuilds: {
            templateID: string;
            /** @description The build in service, or else the latest. */
            buildID: string;
            buildStatus: components["schemas"]["TemplateBuildStatus"];
            names: string[];
            /** @description The names again, for older clients. */
            aliases: string[];
            /** @description Whether other teams can create sandboxes from it. */
            public: boolean;
            cpuCount: number;
            memoryMB: number;
            /** @description The most that a sandbox can have without a boot. */
            maxCpuCount?: number;
            /** @description The most that a sandbox can have without a boot. */
            maxMemoryMB?: number;
            diskSizeMB: number;
            envdVersion: string;
            /** Format: date-time */
            createdAt: string;
            /** Format: date-time */
            updatedAt: string;
            /** @description Brood knows teams, not people. */
            createdBy: null;
            /** Format: date-time */
            lastSpawnedAt: string | null;
            /** @description How many sandboxes were created from it. */
            spawnCount: number;
            buildCount: number;
            /** @description Whether it is built in. */
            isDefault: boolean;
            builds: components["schemas"]["TemplateBuild"][];
        };
        TemplateBuild: {
            /** Format: uuid */
            buildID: string;
            status: components["schemas"]["TemplateBuildStatus"];
            /** Format: date-time */
            createdAt: string;
            /** Format: date-time */
            updatedAt: string;
            /** Format: date-time */
            finishedAt?: string;
            cpuCount: number;
            memoryMB: number;
            /** @description The most that a sandbox can have without a boot. */
            maxCpuCount?: number;
            /** @description The most that a sandbox can have without a boot. */
            maxMemoryMB?: number;
            diskSizeMB?: number;
            envdVersion?: string;
        };
        TemplateBuildWithTags: {
            /** Format: uuid */
            buildID: string;
            status: components["schemas"]["TemplateBuildStatus"];
            /** Format: date-time */
            createdAt: string;
            /** Format: date-time */
            updatedAt: string;
            /** Format: date-time */
            finishedAt?: string;
            cpuCount: number;
            memoryMB: number;
            /** @description The most that a sandbox can have without a boot. */
            maxCpuCount?: number;
            /** @description The most that a sandbox can have without a boot. */
            maxMemoryMB?: number;
            diskSizeMB?: number;
            envdVersion?: string;
            /** @description Those that point at it now. */
            tags: string[];
        };
        TemplateAliasResponse: {
            templateID: string;
            /** @description Whether other teams can create sandboxes from it. */
            public: boolean;
        };
        TemplateUpdateRequest: {
            /** @description Whether other teams can create sandboxes from it. */
            public?: boolean;
        };
        TemplateUpdateResponse: {
            names: string[];
        };
        TemplateTag: {
            tag: string;
            /** Format: uuid */
            buildID: string;
            /** Format: date-time */
            createdAt: string;
        };
        AssignTemplateTagsRequest: {
            /** @description The build, as `name` or `name:tag`. */
            target: string;
            tags: components["schemas"]["TagList"];
        };
        AssignedTemplateTags: {
            /** Format: uuid */
            buildID: string;
            tags: string[];
        };
        DeleteTemplateTagsRequest: {
            /** @description The template's name. */
            name: string;
            tags: components["schemas"]["TagList"];
        };
        TemplatePushRequest: {
            /** @description An OCI image, such as `registry.example/name:tag`. */
            image: string;
            username?: string;
            password?: string;
        };
        PushedTemplate: {
            image: string;
            /** @description The digest of the image's manifest. */
            digest: string;
        };
        TemplateBuildRequestV3: {
            /** @description `name` or `name:tag`. A name has letters, digits, `_` and `-`. */
            name?: string;
            /** @description What older clients send in place of `name`. */
            alias?: string;
            tags?: components["schemas"]["TagList"];
            cpuCount?: components["schemas"]["CpuCount"];
            memoryMB?: components["schemas"]["MemoryMB"];
            maxCpuCount?: components["schemas"]["CpuCount"];
            maxMemoryMB?: components["schemas"]["MemoryMB"];
            /** @description Free disk space to leave in MiB. */
            minFreeDiskMb?: number;
            /** @description Has no effect: the key names the team. */
            teamID?: string;
        };
        TemplateRequestResponseV3: {
            templateID: string;
            buildID: string;
            names: string[];
            aliases: string[];
            tags: string[];
            /** @description Whether other teams can create sandboxes from it. */
            public: boolean;
        };
        TemplateBuildFileUpload: {
            present: boolean;
            url: string;
            /** @description Send these with the upload. */
            headers?: {
                [key: string]: string;
            };
        };
        /** @description The SDKs add keys of their own to a step, so unknown keys are allowed here. */
        TemplateStep: {
            /** @description RUN, COPY, ENV, WORKDIR or USER. */
            type: string;
            args?: string[];
            /** @description Names the upload that a COPY step reads. */
            filesHash?: string;
            /** @description Ignore the cache from this step on. */
            force?: boolean | null;
        };
        GeneralRegistry: {
            /** @enum {string} */
            type: "registry";
            username: string;
            password: string;
        };
        GCPRegistry: {
            /** @enum {string} */
            type: "gcp";
            serviceAccountJson: string;
        };
        AWSRegistry: {
            /** @enum {string} */
            type: "aws";
            awsAccessKeyId: string;
            awsSecretAccessKey: string;
            awsRegion: string;
        };
        /** @description Credentials for pulling `fromImage`. */
        FromImageRegistry: components["schemas"]["GeneralRegistry"] | components["schemas"]["GCPRegistry"] | components["schemas"]["AWSRegistry"];
        /** @description Brood's own. BuildKit builds the image in a VM, with a cache for each team. */
        FromDockerfile: {
            /** @description Its text. */
            dockerfile: string;
            /** @description Names the upload that is the context: a tar, plain or compressed. */
            filesHash?: string;
            /** @description In place of the context's `.dockerignore`. */
            dockerignore?: string;
            /** @description The stage to build, if not the last. */
            target?: string;
            /** @description Values for `ARG`. Sandboxes do not see them. */
            buildArgs?: {
                [key: string]: string;
            };
            /** @description Values for `RUN --mount=type=secret`, by id. They are not stored. */
            secrets?: {
                [key: string]: string;
            };
            /** @description By the registry's host. They stay outside the VM, and are not stored. */
            registryLogins?: {
                [key: string]: {
                    username: string;
                    password: string;
                };
            };
        };
        /** @description Give one of `fromImage`, `fromTemplate` and `fromDockerfile`. */
        TemplateBuildStartV2: {
            /** @description An OCI image, such as `registry.example/name:tag`. */
            fromImage?: string;
            fromImageRegistry?: components["schemas"]["FromImageRegistry"];
            fromTemplate?: string;
            fromDockerfile?: components["schemas"]["FromDockerfile"];
            /** @description Brood's own. The size of the disk in MiB, unless a template gives it. */
            diskSizeMB?: number;
            steps?: components["schemas"]["TemplateStep"][];
            /** @description Started once, at build time, and still running in each sandbox. */
            startCmd?: string;
            /** @description Repeated until it succeeds, before the snapshot is taken. */
            readyCmd?: string;
            /** @description Ignore the cache. */
            force?: boolean;
        };
        BuildLogEntry: {
            /** Format: date-time */
            timestamp: string;
            level: components["schemas"]["LogLevel"];
            message: string;
            /** @description `base`, a step's number from 1, or `finalize`. */
            step?: string;
        };
        /** @description Why a build failed. */
        BuildStatusReason: {
            message: string;
            /** @description `base`, a step's number from 1, or `finalize`. */
            step?: string;
            logEntries?: components["schemas"]["BuildLogEntry"][];
        };
        TemplateBuildInfo: {
            templateID: string;
            buildID: string;
            status: components["schemas"]["TemplateBuildStatus"];
            reason?: components["schemas"]["BuildStatusReason"];
            logEntries: components["schemas"]["BuildLogEntry"][];
            /** @description The same entries as text, for older clients. */
            logs: string[];
        };
        TemplateBuildLogsResponse: {
            logs: components["schemas"]["BuildLogEntry"][];
        };
        Node: {
            id: string;
            /**
             * @description A node is unhealthy once its lease has lapsed.
             * @enum {string}
             */
            status: "ready" | "draining" | "unhealthy";
            /** @description Brood's. */
            version: string;
            hypervisor: string;
            /** @description What its guests run on. Saved memory is restored only on a like hypervisor and CPU. */
            platform?: {
                hypervisorVersion: string;
                /**
                 * @description With `tcg` guests are emulated.
                 * @enum {string}
                 */
                accelerator: "kvm" | "tcg";
                /** @description The vendor, family and model, or `emulated`. */
                cpu: string;
                hostKernel: string;
            };
            /** @description Running sandboxes. */
            sandboxCount: number;
            sandboxStartingCount?: number;
            sandboxPausedCount?: number;
            /** @description Of creates and forks' children, since the server started. */
            createSuccesses?: number;
            createFails?: number;
            clusterID?: string;
            /** @description New at each start of the server. */
            serviceInstanceID?: string;
            /** @description Of Brood, or `unknown`. */
            commit?: string;
            machineInfo?: {
                cpuFamily?: string;
                cpuModel?: string;
                cpuModelName?: string;
                cpuArchitecture?: string;
            };
            /** @description Where the other nodes reach it. */
            address?: string;
            /** Format: date-time */
            lastSeenAt?: string;
            metrics: components["schemas"]["NodeMetrics"];
        };
        NodeMetrics: {
            cpuCount: number;
            memoryTotalBytes: number;
            /** @description The virtual CPUs of its running sandboxes. */
            allocatedCPU: number;
            /** @description The nominal memory of its running sandboxes. */
            allocatedMemoryBytes: number;
            memoryUsedBytes?: number;
            pausedAllocatedCPU?: number;
            pausedAllocatedMemoryBytes?: number;
            /** @description Of all cores together. */
            cpuPercent?: number;
            /** @description The filesystem of the data directory. */
            disks?: {
                mountPoint?: string;
                device?: string;
                filesystemType?: string;
                usedBytes?: number;
                totalBytes?: number;
            }[];
        };
        DrainResult: {
            /** @description Sandboxes that now run on other nodes. */
            moved: number;
            /** @description Sandboxes left paused, since no other node could take them. */
            paused: number;
        };
        NewApiKey: {
            /** @description What the key is for. */
            name: string;
            /** @description Created if new. Without it, the caller's team. */
            team?: string;
            /**
             * @description Whether the key may use the operator's routes.
             * @default false
             */
            admin?: boolean;
        };
        ApiKey: {
            id: string;
            name: string;
            team: string;
            admin: boolean;
            /** Format: date-time */
            createdAt: string;
        };
        CreatedApiKey: {
            id: string;
            name: string;
            team: string;
            admin: boolean;
            /** Format: date-time */
            createdAt: string;
            key: string;
        };
        CheckReport: {
            filesChecked: number;
            /** @description These were read, but a changed bit in them would not show. */
            filesWithoutChecksums: number;
            faults: components["schemas"]["DataFault"][];
        };
        DataFault: {
            /** @description The file in the layers directory, or the row with a damaged manifest. */
            id: string;
            /**
             * @description `unreadable` means that a registry or the object store did not answer.
             * @enum {string}
             */
            state: "damaged" | "mended" | "unreadable";
            detail: string;
            affects: {
                /** @enum {string} */
                kind: "sandbox" | "template" | "snapshot" | "build_cache";
                id: string;
                team: string;
                name?: string;
            }[];
        };
        GarbageCollection: {
            layersRemoved: number;
            bytesFreed: number;
        };
        /** @enum {string} */
        EventType: "sandbox.lifecycle.created" | "sandbox.lifecycle.updated" | "sandbox.lifecycle.paused" | "sandbox.lifecycle.resumed" | "sandbox.lifecycle.checkpointed" | "sandbox.lifecycle.killed";
        EventTypeList: components["schemas"]["EventType"][];
        SandboxEvent: {
            /** Format: uuid */
            id: string;
            /** @enum {string} */
            version: "v2";
            type: components["schemas"]["EventType"];
            /** Format: date-time */
            timestamp: string;
            eventData: {
                /**
                 * @description Finer than `type`.
                 * @enum {string}
                 */
                change: "created" | "paused" | "resumed" | "slept" | "woke" | "snapshot_taken" | "rolled_back" | "reverted" | "updated" | "moved" | "ended";
                message: string;
                sandbox_metadata: {
                    [key: string]: string;
                };
                /** @description Of the key that asked for it. */
                key_name?: string;
                /** @description Where a start's time went. */
                phases_ms?: {
                    [key: string]: number;
                };
                end_reason?: components["schemas"]["EndReason"];
            } & {
                [key: string]: unknown;
            };
            sandboxId: string;
            /** @description New at each resume. */
            sandboxExecutionId: string;
            sandboxTemplateId: string;
            sandboxBuildId: string;
            sandboxTeamId: string;
        };
        AdminEvent: {
            /** Format: uuid */
            id: string;
            /** @description Such as `admin.key.created`. */
            type: string;
            /** Format: date-time */
            timestamp: string;
            eventData: {
                message: string;
                /** @description Of the key that did it. The server's own is `root`. */
                key_name?: string;
                key_id?: string;
            } & {
                [key: string]: unknown;
            };
        };
        NewWebhook: {
            name: string;
            url: string;
            events: components["schemas"]["EventType"][];
            /** @description No answer ever has it. */
            signatureSecret: string;
            enabled?: boolean;
        };
        WebhookUpdate: {
            name?: string;
            url?: string;
            events?: components["schemas"]["EventType"][];
            /** @description No answer ever has it. */
            signatureSecret?: string;
            enabled?: boolean;
        };
        Webhook: {
            id: string;
            teamId: string;
            name: string;
            /** Format: date-time */
            createdAt: string;
            url: string;
            enabled: boolean;
            events: string[];
        };
        DeliveryStatusList: ("success" | "failed")[];
        WebhookDeliveries: {
            nextCursor: string | null;
            data: {
                eventId: string;
                eventType: string;
                sandboxId: string;
                /** Format: date-time */
                nextAttemptAt?: string;
                attempts: components["schemas"]["WebhookAttempt"][];
            }[];
        };
        WebhookAttempt: {
            id: string;
            teamId: string;
            webhookId: string;
            eventId: string;
            sandboxId: string;
            eventType: string;
            /** @enum {string} */
            status: "success" | "failed";
            /** Format: date-time */
            timestamp: string;
            durationMs: number;
            requestUrl: string;
            requestBody: string;
            /** @description As JSON, without the signature. */
            requestHeaders: string;
            responseHttpStatusCode?: number | null;
            responseHeaders?: string | null;
            /** @description Its first 1024 bytes. */
            responseBody?: string | null;
            errorMessage?: string | null;
            /** @description `http_error`, `dns_error`, `timeout`, `transport_error` or `request_error`. */
            errorClass?: string | null;
        };
        WebhookStats: {
            total: number;
            failed: number;
            durationMs: {
                minimum: number;
                average: number;
                maximum: number;
            };
            buckets: {
                /** Format: date-time */
                timestamp: string;
                total: number;
                failed: number;
                durationMs: {
                    minimum: number;
                    average: number;
                    maximum: number;
                };
            }[];
        };
        Overview: {
            team: string;
            admin: boolean;
            /** @description Without those that are asleep. */
            running: number;
            asleep: number;
            paused: number;
            /** @description Waiting to start on the node that answers. */
            queued: number;
            /** @description Of those that are running. */
            vcpus: number;
            memoryMB: number;
            /** @description As last measured. */
            storedBytes?: number;
            /** @description In the last day, by reason. */
            endings: {
                [key: string]: number;
            };
        };
        /** @description For the whole cluster. One that is absent is no limit. */
        Quotas: {
            /** @description Running or asleep. */
            sandboxes?: number;
            vcpus?: number;
            memoryMB?: number;
            storedBytes?: number;
            /** @description The longest timeout that may be asked for. */
            timeoutSeconds?: number;
            /** @description To the API. Traffic to sandboxes does not count. */
            requestsPerSecond?: number;
        };
        TeamSummary: {
            teamID: string;
            quotas: components["schemas"]["Quotas"];
            use: {
                sandboxes: number;
                vcpus: number;
                memoryMB: number;
                /** @description As last measured. */
                storedBytes: number;
                pausedSandboxes: number;
                keys: number;
            };
        };
        TeamUsage: {
            starts: number;
            vcpuSeconds: number;
            gibSeconds: number;
        };
        TeamMetric: {
            /** Format: date-time */
            timestamp: string;
            timestampUnix: number;
            /** @description The most that were awake at once. */
            concurrentSandboxes: number;
            /** @description Creates and resumes a second. */
            sandboxStartRate: number;
        };
        TeamMetricMax: {
            /** Format: date-time */
            timestamp: string;
            timestampUnix: number;
            value: number;
        };
        NewSession: {
            link?: boolean;
        };
        Session: {
            token: string;
            /** Format: date-time */
            expiresAt: string;
        };
        StorageReport: {
            totalBytes: number;
            kinds: {
                /** @enum {string} */
                kind: "sandbox" | "snapshot" | "template" | "volume" | "build_cache";
                /** @description All that it needs, shared or not. */
                bytes: number;
                /** @description What nothing else needs. */
                freeableBytes: number;
                count: number;
            }[];
            largest: {
                /** @enum {string} */
                kind: "sandbox" | "snapshot" | "template" | "volume" | "build_cache";
                /** @description All that it needs, shared or not. */
                bytes: number;
                /** @description What nothing else needs. */
                freeableBytes: number;
                id: string;
                name?: string;
                team: string;
            }[];
        };
    };
    responses: {
        /** @description The request failed, and the message says why. */
        Failure: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["Error"];
            };
        };
        /** @description It does not exist, or belongs to another team. */
        NotFound: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["Error"];
            };
        };
        /** @description Its present state does not allow this. */
        Conflict: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["Error"];
            };
        };
        /** @description The host is full and so is its queue. Nothing was started. */
        Busy: {
            headers: {
                /** @description Seconds to wait. */
                "Retry-After"?: number;
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["Error"];
            };
        };
    };
    parameters: {
        /** @description A sandbox's id. */
        sandboxID: string;
        /** @description A template's or snapshot's id or name. */
        templateID: string;
        /** @description A build's id, or for its newest build the template's. */
        buildID: string;
        /** @description A node's id. */
        nodeID: string;
        /** @description The size of a page. */
        limit: number;
        /** @description The previous page's `X-Next-Token`. */
        nextToken: string;
        /** @description Keep sandboxes whose metadata has all these pairs: `key=value&key=value`, with each key and value percent-encoded twice. Like any parameter, the whole is then encoded once more. */
        metadataFilter: string;
        /** @description Makes the call safe to repeat. A repeat with the same key and body gets the first answer. */
        idempotencyKey: string;
    };
    requestBodies: never;
    headers: {
        /** @description Pass it as `nextToken` for the next page. The last page has none. */
        NextToken: string;
    };
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    getHealth: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A sandbox of `base` can be created. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: components["responses"]["Failure"];
        };
    };
    listSandboxesV2: {
        parameters: {
            query?: {
                /** @description Keep sandboxes whose metadata has all these pairs: `key=value&key=value`, with each key and value percent-encoded twice. Like any parameter, the whole is then encoded once more. */
                metadata?: components["parameters"]["metadataFilter"];
                /** @description Keep sandboxes in these states, separated by commas. Without it, none that ended is listed. */
                state?: components["schemas"]["SandboxStateList"];
                /** @description By start time. */
                order?: "asc" | "desc";
                /** @description Keep sandboxes that started at this time or later. */
                startedAfter?: string;
                /** @description Keep sandboxes of the template with this id or name. */
                template?: string;
                /** @description Keep the forks of this sandbox. */
                parentSandboxID?: string;
                /** @description Keep the sandboxes that ended for these reasons, separated by commas. */
                reason?: components["schemas"]["EndReasonList"];
                /** @description Keep those with this text in their id, their template's name or their metadata. */
                search?: string;
                /** @description The previous page's `X-Next-Token`. */
                nextToken?: components["parameters"]["nextToken"];
                /** @description The size of a page. */
                limit?: components["parameters"]["limit"];
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description One page. */
            200: {
                headers: {
                    "X-Next-Token": components["headers"]["NextToken"];
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ListedSandbox"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    createSandboxV2: {
        parameters: {
            query?: never;
            header?: {
                /** @description Makes the call safe to repeat. A repeat with the same key and body gets the first answer. */
                "Idempotency-Key"?: components["parameters"]["idempotencyKey"];
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewSandboxV2"];
            };
        };
        responses: {
            /** @description The new sandbox. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Sandbox"];
                };
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            429: components["responses"]["Busy"];
            default: components["responses"]["Failure"];
        };
    };
    listSandboxes: {
        parameters: {
            query?: {
                /** @description Keep sandboxes whose metadata has all these pairs: `key=value&key=value`, with each key and value percent-encoded twice. Like any parameter, the whole is then encoded once more. */
                metadata?: components["parameters"]["metadataFilter"];
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description All of them, unpaged. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ListedSandbox"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    createSandbox: {
        parameters: {
            query?: never;
            header?: {
                /** @description Makes the call safe to repeat. A repeat with the same key and body gets the first answer. */
                "Idempotency-Key"?: components["parameters"]["idempotencyKey"];
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewSandbox"];
            };
        };
        responses: {
            /** @description The new sandbox. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Sandbox"];
                };
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            429: components["responses"]["Busy"];
            default: components["responses"]["Failure"];
        };
    };
    createColdSandbox: {
        parameters: {
            query?: never;
            header?: {
                /** @description Makes the call safe to repeat. A repeat with the same key and body gets the first answer. */
                "Idempotency-Key"?: components["parameters"]["idempotencyKey"];
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewColdSandbox"];
            };
        };
        responses: {
            /** @description The new sandbox. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Sandbox"];
                };
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            429: components["responses"]["Busy"];
            default: components["responses"]["Failure"];
        };
    };
    listSandboxMetrics: {
        parameters: {
            query: {
                /** @description Sandbox ids, separated by commas. */
                sandbox_ids: components["schemas"]["SandboxIdList"];
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description One sample for each of them that is running. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxesWithMetrics"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getSandbox: {
        parameters: {
            query?: {
                /** @description Answers for a sandbox that has ended too. */
                includeEnded?: boolean;
            };
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The sandbox. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxDetail"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    killSandbox: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is gone. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    connectSandboxV2: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["ConnectSandboxV2"];
            };
        };
        responses: {
            /** @description It was already running. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Sandbox"];
                };
            };
            /** @description It was resumed. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Sandbox"];
                };
            };
            404: components["responses"]["NotFound"];
            429: components["responses"]["Busy"];
            default: components["responses"]["Failure"];
        };
    };
    connectSandbox: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["ConnectSandbox"];
            };
        };
        responses: {
            /** @description It was already running. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Sandbox"];
                };
            };
            /** @description It was resumed. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Sandbox"];
                };
            };
            404: components["responses"]["NotFound"];
            429: components["responses"]["Busy"];
            default: components["responses"]["Failure"];
        };
    };
    setSandboxTimeout: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SandboxTimeoutRequest"];
            };
        };
        responses: {
            /** @description The deadline is set. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    refreshSandbox: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["SandboxRefreshRequest"];
            };
        };
        responses: {
            /** @description It lives at least that long. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    setPausedRetention: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["PausedRetentionRequest"];
            };
        };
        responses: {
            /** @description It is set. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    resizeSandbox: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SandboxSize"];
            };
        };
        responses: {
            /** @description The guest has the new size. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            429: components["responses"]["Busy"];
            default: components["responses"]["Failure"];
        };
    };
    patchSandboxMetadata: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["MetadataPatch"];
            };
        };
        responses: {
            /** @description All of its metadata. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxMetadata"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    getSandboxFamily: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The family. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Family"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    updateSandboxNetwork: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SandboxNetworkUpdateConfig"];
            };
        };
        responses: {
            /** @description The new policy is in force. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    getExtensionParams: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The value. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ExtensionParams"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    patchExtensionParams: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        /** @description Handed to the extension as it is. */
        requestBody: {
            content: {
                "application/json": components["schemas"]["ExtensionParams"];
            };
        };
        responses: {
            /** @description The whole new value. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ExtensionParams"];
                };
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    getSandboxMetrics: {
        parameters: {
            query?: {
                /** @description Answers for a sandbox that has ended too. */
                includeEnded?: boolean;
                /** @description From this time, in Unix seconds. */
                start?: number;
                /** @description Up to this time, in Unix seconds. */
                end?: number;
            };
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Samples, oldest first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxMetric"][];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    getSandboxLogsV2: {
        parameters: {
            query?: {
                /** @description Read from this time, in Unix milliseconds. */
                cursor?: number;
                /** @description The most entries to return. */
                limit?: number;
                /** @description Whether to read later or earlier entries than the cursor. */
                direction?: "forward" | "backward";
                /** @description Keep entries at least this severe. */
                level?: components["schemas"]["LogLevel"];
                /** @description Keep entries whose message holds this text. */
                search?: string;
            };
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The entries. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxLogsV2Response"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    getSandboxLogs: {
        parameters: {
            query?: {
                /** @description Read from this time, in Unix milliseconds. */
                start?: number;
                /** @description The most entries to return. */
                limit?: number;
            };
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The entries, in two forms. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxLogs"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    getSandboxEgress: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The record, the latest first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["EgressRecord"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    listSandboxTerminations: {
        parameters: {
            query?: {
                /** @description Only those whose id starts with this. */
                idPrefix?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The sandboxes that ended. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxTermination"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getSandboxTermination: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description How it ended. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxTermination"];
                };
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    pauseSandbox: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["SandboxPauseRequest"];
            };
        };
        responses: {
            /** @description Its state is on stable storage. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    resumeSandbox: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["ResumedSandbox"];
            };
        };
        responses: {
            /** @description It runs again. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Sandbox"];
                };
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            429: components["responses"]["Busy"];
            default: components["responses"]["Failure"];
        };
    };
    forkSandbox: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["SandboxForkRequest"];
            };
        };
        responses: {
            /** @description One result for each child asked for. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxForkResult"][];
                };
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    createSnapshot: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["SandboxSnapshotRequest"];
            };
        };
        responses: {
            /** @description The snapshot is on stable storage. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SnapshotInfo"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    rollbackSandbox: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SandboxRollbackRequest"];
            };
        };
        responses: {
            /** @description It continues from the snapshot. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    listSnapshots: {
        parameters: {
            query?: {
                /** @description Keep those taken of this sandbox. */
                sandboxID?: string;
                /** @description Keep those with this name or id. */
                name?: string;
                /** @description The previous page's `X-Next-Token`. */
                nextToken?: components["parameters"]["nextToken"];
                /** @description The size of a page. */
                limit?: components["parameters"]["limit"];
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description One page. */
            200: {
                headers: {
                    "X-Next-Token": components["headers"]["NextToken"];
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SnapshotInfo"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getSnapshot: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description Its id or name. */
                snapshotID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The snapshot. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SnapshotInfo"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    listTemplatesV2: {
        parameters: {
            query?: {
                /** @description Has no effect: the key names the team. */
                teamID?: string;
                /** @description The previous page's `X-Next-Token`. */
                nextToken?: components["parameters"]["nextToken"];
                /** @description The size of a page. */
                limit?: components["parameters"]["limit"];
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description One page. */
            200: {
                headers: {
                    "X-Next-Token": components["headers"]["NextToken"];
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Template"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    listTemplates: {
        parameters: {
            query?: {
                /** @description Has no effect: the key names the team. */
                teamID?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description All of them, unpaged. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Template"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getTemplateAlias: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A template's name. */
                alias: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The template that has the name. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TemplateAliasResponse"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    assignTemplateTags: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["AssignTemplateTagsRequest"];
            };
        };
        responses: {
            /** @description The tags and their build. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AssignedTemplateTags"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    deleteTemplateTags: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["DeleteTemplateTagsRequest"];
            };
        };
        responses: {
            /** @description They are removed. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    getTemplate: {
        parameters: {
            query?: {
                /** @description The previous page's `X-Next-Token`. */
                nextToken?: components["parameters"]["nextToken"];
                /** @description The size of a page. */
                limit?: components["parameters"]["limit"];
            };
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The template, with one page of builds. */
            200: {
                headers: {
                    "X-Next-Token": components["headers"]["NextToken"];
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TemplateWithBuilds"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    deleteTemplate: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is gone. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    updateTemplate: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["TemplateUpdateRequest"];
            };
        };
        responses: {
            /** @description It is updated. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    getTemplateV2: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The template. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TemplateV2"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    updateTemplateV2: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["TemplateUpdateRequest"];
            };
        };
        responses: {
            /** @description It is updated. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TemplateUpdateResponse"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    listTemplateBuilds: {
        parameters: {
            query?: {
                /** @description Keep builds in these states, separated by commas. */
                statuses?: components["schemas"]["TemplateBuildStatusList"];
                /** @description Keep the builds that these tags point at, separated by commas. */
                tags?: components["schemas"]["TagFilter"];
                /** @description The previous page's `X-Next-Token`. */
                nextToken?: components["parameters"]["nextToken"];
                /** @description The size of a page. */
                limit?: components["parameters"]["limit"];
            };
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description One page. */
            200: {
                headers: {
                    "X-Next-Token": components["headers"]["NextToken"];
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TemplateBuildWithTags"][];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    listTemplateTags: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Each tag and its build. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TemplateTag"][];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    pushTemplate: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["TemplatePushRequest"];
            };
        };
        responses: {
            /** @description The registry has the image. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["PushedTemplate"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    requestTemplateBuild: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["TemplateBuildRequestV3"];
            };
        };
        responses: {
            /** @description The ids to use in the next steps. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TemplateRequestResponseV3"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getTemplateFileUpload: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
                /** @description The step's `filesHash`. */
                hash: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Whether the server has them, and the URL to PUT them to. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TemplateBuildFileUpload"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    uploadTemplateFiles: {
        parameters: {
            query: {
                /** @description Part of the URL that the GET returned. */
                token: string;
            };
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
                /** @description The step's `filesHash`. */
                hash: string;
            };
            cookie?: never;
        };
        /** @description A tar archive, plain or gzipped, with paths relative to the build context. */
        requestBody: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            /** @description They are stored. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: components["responses"]["Failure"];
        };
    };
    startTemplateBuild: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
                /** @description A build's id, or for its newest build the template's. */
                buildID: components["parameters"]["buildID"];
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["TemplateBuildStartV2"];
            };
        };
        responses: {
            /** @description It has started. */
            202: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    getTemplateBuildStatus: {
        parameters: {
            query?: {
                /** @description How many log entries the caller already has. */
                logsOffset?: number;
                /** @description The most entries to return. */
                limit?: number;
                /** @description Keep entries at least this severe. */
                level?: components["schemas"]["LogLevel"];
            };
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
                /** @description A build's id, or for its newest build the template's. */
                buildID: components["parameters"]["buildID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Its status and its next log entries. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TemplateBuildInfo"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    getTemplateBuildLogs: {
        parameters: {
            query?: {
                /** @description Read from this time, in Unix milliseconds. */
                cursor?: number;
                /** @description The most entries to return. */
                limit?: number;
                /** @description Whether to read later or earlier entries than the cursor. */
                direction?: "forward" | "backward";
                /** @description Keep entries at least this severe. */
                level?: components["schemas"]["LogLevel"];
                /** @description Brood keeps one log, and both values name it. */
                source?: "temporary" | "persistent";
            };
            header?: never;
            path: {
                /** @description A template's or snapshot's id or name. */
                templateID: components["parameters"]["templateID"];
                /** @description A build's id, or for its newest build the template's. */
                buildID: components["parameters"]["buildID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The entries. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TemplateBuildLogsResponse"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    listNodes: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description All of them. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Node"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getNode: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A node's id. */
                nodeID: components["parameters"]["nodeID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The node. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Node"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    checkNode: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A node's id. */
                nodeID: components["parameters"]["nodeID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The check is over, whether or not it found faults. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CheckReport"];
                };
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    drainNode: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A node's id. */
                nodeID: components["parameters"]["nodeID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The drain is over. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["DrainResult"];
                };
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    undrainNode: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A node's id. */
                nodeID: components["parameters"]["nodeID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It takes them. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    listApiKeys: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description All of them, without their secrets. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ApiKey"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    createApiKey: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewApiKey"];
            };
        };
        responses: {
            /** @description The key. Only its hash is stored, so it is never shown again. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CreatedApiKey"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    deleteApiKey: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description The key's id, not the key. */
                apiKeyID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It no longer works. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    collectGarbage: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description What was removed. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["GarbageCollection"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getMetrics: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Prometheus's text format. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/plain": string;
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    listVolumes: {
        parameters: {
            query?: {
                /** @description The previous page's `X-Next-Token`. */
                nextToken?: components["parameters"]["nextToken"];
                /** @description The size of a page. Without it, all are listed. */
                limit?: number;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The team's volumes, oldest first. */
            200: {
                headers: {
                    "X-Next-Token": components["headers"]["NextToken"];
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Volume"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    createVolume: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewVolume"];
            };
        };
        responses: {
            /** @description The new volume. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["VolumeAndToken"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getVolume: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A volume's id or name. */
                volumeID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The volume. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["VolumeAndToken"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    deleteVolume: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A volume's id or name. */
                volumeID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is gone. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    getVolumePath: {
        parameters: {
            query: {
                /** @description From the volume's root. */
                path: string;
            };
            header?: never;
            path: {
                /** @description A volume's id or name. */
                volumeID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The entry. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["VolumeEntry"];
                };
            };
            /** @description As elsewhere, but `code` is the status as text. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        code: string;
                        message: string;
                    };
                };
            };
        };
    };
    deleteVolumePath: {
        parameters: {
            query: {
                /** @description From the volume's root. */
                path: string;
            };
            header?: never;
            path: {
                /** @description A volume's id or name. */
                volumeID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is gone. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            /** @description As elsewhere, but `code` is the status as text. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        code: string;
                        message: string;
                    };
                };
            };
        };
    };
    updateVolumePath: {
        parameters: {
            query: {
                /** @description From the volume's root. */
                path: string;
            };
            header?: never;
            path: {
                /** @description A volume's id or name. */
                volumeID: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["VolumeOwnership"];
            };
        };
        responses: {
            /** @description The entry. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["VolumeEntry"];
                };
            };
            /** @description As elsewhere, but `code` is the status as text. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        code: string;
                        message: string;
                    };
                };
            };
        };
    };
    listVolumeDirectory: {
        parameters: {
            query: {
                /** @description From the volume's root. */
                path: string;
                /** @description How many levels. 0 counts as 1. */
                depth?: number;
            };
            header?: never;
            path: {
                /** @description A volume's id or name. */
                volumeID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Each directory is followed by its contents. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["VolumeEntry"][];
                };
            };
            /** @description As elsewhere, but `code` is the status as text. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        code: string;
                        message: string;
                    };
                };
            };
        };
    };
    makeVolumeDirectory: {
        parameters: {
            query: {
                /** @description From the volume's root. */
                path: string;
                /** @description By default 9090. */
                uid?: number;
                /** @description By default 9090. */
                gid?: number;
                /** @description In decimal. By default anyone may read and write. */
                mode?: number;
                /** @description Makes the parents, and accepts a path that exists. */
                force?: boolean;
            };
            header?: never;
            path: {
                /** @description A volume's id or name. */
                volumeID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The directory. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["VolumeEntry"];
                };
            };
            /** @description As elsewhere, but `code` is the status as text. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        code: string;
                        message: string;
                    };
                };
            };
        };
    };
    readVolumeFile: {
        parameters: {
            query: {
                /** @description From the volume's root. */
                path: string;
            };
            header?: never;
            path: {
                /** @description A volume's id or name. */
                volumeID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Its bytes. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/octet-stream": string;
                };
            };
            /** @description As elsewhere, but `code` is the status as text. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        code: string;
                        message: string;
                    };
                };
            };
        };
    };
    writeVolumeFile: {
        parameters: {
            query: {
                /** @description From the volume's root. */
                path: string;
                /** @description By default 9090. */
                uid?: number;
                /** @description By default 9090. */
                gid?: number;
                /** @description In decimal. By default anyone may read and write. */
                mode?: number;
                /** @description Makes the parents, and accepts a path that exists. */
                force?: boolean;
            };
            header?: never;
            path: {
                /** @description A volume's id or name. */
                volumeID: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/octet-stream": string;
            };
        };
        responses: {
            /** @description It is on stable storage. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["VolumeEntry"];
                };
            };
            /** @description As elsewhere, but `code` is the status as text. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        code: string;
                        message: string;
                    };
                };
            };
        };
    };
    listSecrets: {
        parameters: {
            query?: {
                /** @description The previous page's `X-Next-Token`. */
                nextToken?: components["parameters"]["nextToken"];
                /** @description The size of a page. */
                limit?: components["parameters"]["limit"];
                /** @description False leaves `placeholder` out. */
                includePlaceholder?: "true" | "false";
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The team's secrets, newest first. */
            200: {
                headers: {
                    "X-Next-Token": components["headers"]["NextToken"];
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Secret"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    createSecret: {
        parameters: {
            query?: never;
            header?: {
                /** @description Makes the call safe to repeat. A repeat with the same key and body gets the first answer. */
                "Idempotency-Key"?: components["parameters"]["idempotencyKey"];
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewSecret"];
            };
        };
        responses: {
            /** @description The new secret. No answer ever has its value. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Secret"];
                };
            };
            409: components["responses"]["Conflict"];
            default: components["responses"]["Failure"];
        };
    };
    getSecret: {
        parameters: {
            query?: {
                /** @description False leaves `placeholder` out. */
                includePlaceholder?: "true" | "false";
            };
            header?: never;
            path: {
                /** @description A secret's id or name. */
                secretID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The secret. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Secret"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    updateSecret: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A secret's id or name. */
                secretID: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SecretUpdate"];
            };
        };
        responses: {
            /** @description The secret, with its new version. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Secret"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    deleteSecret: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A secret's id or name. */
                secretID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is gone. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    rotateSecretKey: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Nothing in the database needs an older key now. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        /** @description How many values were under another key. */
                        reencrypted: number;
                    };
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    streamEvents: {
        parameters: {
            query?: {
                /** @description As `Last-Event-ID`. 0 gives all that is kept. Without either, it starts now. */
                after?: number;
                /** @description Keep this sandbox's. */
                sandboxID?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The stream. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": string;
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    listAdminEvents: {
        parameters: {
            query?: {
                /** @description How many to skip. */
                offset?: number;
                /** @description The most to return. */
                limit?: number;
                /** @description Oldest first. */
                orderAsc?: boolean;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The events, newest first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AdminEvent"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    listEvents: {
        parameters: {
            query?: {
                /** @description How many to skip. */
                offset?: number;
                /** @description The most to return. */
                limit?: number;
                /** @description Oldest first. */
                orderAsc?: boolean;
                /** @description Keep these types. */
                types?: components["schemas"]["EventTypeList"];
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The events, newest first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxEvent"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    listSandboxEvents: {
        parameters: {
            query?: {
                /** @description How many to skip. */
                offset?: number;
                /** @description The most to return. */
                limit?: number;
                /** @description Oldest first. */
                orderAsc?: boolean;
                /** @description Keep these types. */
                types?: components["schemas"]["EventTypeList"];
            };
            header?: never;
            path: {
                /** @description A sandbox's id. */
                sandboxID: components["parameters"]["sandboxID"];
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The events, newest first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SandboxEvent"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    listWebhooks: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The team's webhooks. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Webhook"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    createWebhook: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["NewWebhook"];
            };
        };
        responses: {
            /** @description The new webhook. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Webhook"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getWebhook: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A webhook's id. */
                webhookID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The webhook. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Webhook"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    deleteWebhook: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A webhook's id. */
                webhookID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is gone. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    updateWebhook: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A webhook's id. */
                webhookID: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["WebhookUpdate"];
            };
        };
        responses: {
            /** @description The webhook. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Webhook"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    listWebhookDeliveries: {
        parameters: {
            query?: {
                /** @description The previous page's `nextCursor`. */
                cursor?: string;
                /** @description The size of a page. */
                limit?: number;
                /** @description Oldest first. */
                orderAsc?: boolean;
                /** @description From this time. */
                start?: string;
                /** @description Up to this time but without it. */
                end?: string;
                /** @description Keep the events that have such an attempt. */
                deliveryStatus?: components["schemas"]["DeliveryStatusList"];
                /** @description Keep these types. */
                eventType?: components["schemas"]["EventTypeList"];
            };
            header?: never;
            path: {
                /** @description A webhook's id. */
                webhookID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description One page, newest first. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["WebhookDeliveries"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    getWebhookStats: {
        parameters: {
            query?: {
                /** @description From this time. */
                start?: string;
                /** @description Up to this time but without it. */
                end?: string;
            };
            header?: never;
            path: {
                /** @description A webhook's id. */
                webhookID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description In all, and for each hour that had any. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["WebhookStats"];
                };
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    getOverview: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The figures of this moment. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Overview"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    listTeams: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description All of them. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TeamSummary"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getTeam: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A team's name. Only an admin key may give another team's. */
                teamID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The team. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TeamSummary"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    deleteTeam: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A team's name. Only an admin key may give another team's. */
                teamID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description It is gone. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            404: components["responses"]["NotFound"];
            default: components["responses"]["Failure"];
        };
    };
    setTeamQuotas: {
        parameters: {
            query?: never;
            header?: never;
            path: {
                /** @description A team's name. Only an admin key may give another team's. */
                teamID: string;
            };
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["Quotas"];
            };
        };
        responses: {
            /** @description The team. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TeamSummary"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getTeamUsage: {
        parameters: {
            query?: {
                /** @description From this time, in Unix seconds. By default 7 days ago. */
                start?: number;
                /** @description Up to this time, in Unix seconds. By default now. */
                end?: number;
            };
            header?: never;
            path: {
                /** @description A team's name. Only an admin key may give another team's. */
                teamID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The sums. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TeamUsage"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getTeamMetrics: {
        parameters: {
            query?: {
                /** @description From this time, in Unix seconds. By default 7 days ago. */
                start?: number;
                /** @description Up to this time, in Unix seconds. By default now. */
                end?: number;
            };
            header?: never;
            path: {
                /** @description A team's name. Only an admin key may give another team's. */
                teamID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Oldest first, in steps of 5 seconds to 15 minutes. A step in which nothing ran is left out. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TeamMetric"][];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getTeamMetricMax: {
        parameters: {
            query: {
                /** @description From this time, in Unix seconds. By default 7 days ago. */
                start?: number;
                /** @description Up to this time, in Unix seconds. By default now. */
                end?: number;
                /** @description Which one. */
                metric: "concurrent_sandboxes" | "sandbox_start_rate";
            };
            header?: never;
            path: {
                /** @description A team's name. Only an admin key may give another team's. */
                teamID: string;
            };
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The highest value of any 5 seconds, and when that was. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["TeamMetricMax"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    createSession: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: {
            content: {
                "application/json": components["schemas"]["NewSession"];
            };
        };
        responses: {
            /** @description Send the token as if it were a key. */
            201: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Session"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    deleteSession: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Its token no longer works. */
            204: {
                headers: {
                    [name: string]: unknown;
                };
                content?: never;
            };
            default: components["responses"]["Failure"];
        };
    };
    getStorage: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description The sums, and the 100 things whose deletion would free the most. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["StorageReport"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    pruneBuildCache: {
        parameters: {
            query?: {
                /** @description Spare what was used within this time. */
                unusedSeconds?: number;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description What was removed from this node's disk. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["GarbageCollection"];
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getOpenIdConfiguration: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description An OpenID Connect discovery document. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: unknown;
                    };
                };
            };
            default: components["responses"]["Failure"];
        };
    };
    getSigningKeys: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description A JSON Web Key Set. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: unknown;
                    };
                };
            };
            default: components["responses"]["Failure"];
        };
    };
}
