// Generated from openapi/openapi.yaml by `npm run generate`. Do not edit.
import { atMostEntries, checkUrl, checkUrlAndJson, commaSeparated } from '../request-checks.ts'
import { createRoute, z } from '@hono/zod-openapi'

export const ErrorSchema = z
  .object({
    code: z.int(),
    message: z.string(),
    error_code: z.string().exactOptional(),
    requestID: z.string().exactOptional(),
  })
  .openapi({ required: ['code', 'message'] })
  .openapi('Error')

export const TimeoutSchema = z.int().min(0).max(315360000).openapi('Timeout')

export const CpuCountSchema = z.int().min(1).max(32).openapi('CpuCount')

export const MemoryMBSchema = z.int().min(128).max(1048576).openapi('MemoryMB')

export const SandboxStateSchema = z.enum(['running', 'paused', 'ended']).openapi('SandboxState')

export const EndReasonSchema = z
  .enum([
    'killed',
    'timed_out',
    'expired',
    'out_of_memory',
    'guest_panic',
    'guest_shutdown',
    'host_fault',
  ])
  .openapi('EndReason')

export const EndReasonListSchema = commaSeparated(z.array(EndReasonSchema).max(8).openapi('EndReasonList'))

export const SandboxStateListSchema = commaSeparated(z.array(SandboxStateSchema).max(8).openapi('SandboxStateList'))

export const SandboxIdListSchema = commaSeparated(z.array(z.string().min(1).max(512)).max(100).openapi('SandboxIdList'))

export const LogLevelSchema = z.enum(['debug', 'info', 'warn', 'error']).openapi('LogLevel')

export const SandboxMetadataSchema = z
  .record(z.string(), z.string().max(16384))
  .refine((o) => Object.keys(o).every((k) => new RegExp('^[\\s\\S]{0,256}$').test(k)), {
    error: 'A key may have at most 256 characters',
  })
  .refine(...atMostEntries(256)).openapi('SandboxMetadata')

export const MetadataPatchSchema = z
  .record(z.string(), z.string().max(16384).nullable())
  .openapi('MetadataPatch')

export const EnvVarsSchema = z
  .record(z.string(), z.string().max(130000))
  .refine((o) => Object.keys(o).every((k) => new RegExp('^[^=]{1,1024}$').test(k)), {
    error: 'A name must have 1 to 1024 characters and no "="',
  })
  .refine(...atMostEntries(1024)).openapi('EnvVars')

export const SandboxNetworkConfigSchema = z
  .strictObject({
    allowOut: z.array(z.string().min(1).max(255)).max(1024).exactOptional(),
    denyOut: z.array(z.string().min(1).max(255)).max(1024).exactOptional(),
    dnsServers: z.array(z.string().min(1).max(255)).max(8).exactOptional(),
    egressProxy: z
      .strictObject({
        address: z.string().max(259),
        username: z.string().max(255).exactOptional(),
        password: z.string().max(255).exactOptional(),
        tls: z
          .strictObject({
            enabled: z.boolean(),
            serverName: z
              .string()
              .regex(/^[A-Za-z0-9._-]{1,253}$/)
              .exactOptional(),
            caCert: z.string().max(8192).exactOptional(),
          })
          .nullable()
          .exactOptional()
          .openapi({ required: ['enabled'] }),
      })
      .nullable()
      .exactOptional()
      .openapi({ required: ['address'] }),
    rules: z
      .record(
        z.string(),
        z
          .array(
            z.strictObject({
              transform: z
                .strictObject({ headers: z.record(z.string(), z.string()).exactOptional() })
                .exactOptional(),
            }),
          )
          .max(1),
      )
      .nullable()
      .exactOptional(),
    exposeLocalhostPorts: z.boolean().exactOptional(),
    allowPublicTraffic: z.boolean().nullable().exactOptional(),
    maskRequestHost: z.string().max(255).exactOptional(),
    httpsPorts: z.array(z.int().min(1).max(65535)).max(128).exactOptional(),
  })
  .openapi('SandboxNetworkConfig')

export const SandboxNetworkInForceSchema = z
  .object({
    allowOut: z.array(z.string().min(1).max(255)).max(1024).exactOptional(),
    denyOut: z.array(z.string().min(1).max(255)).max(1024).exactOptional(),
    dnsServers: z.array(z.string().min(1).max(255)).max(8).exactOptional(),
    egressProxy: z
      .object({
        address: z.string(),
        username: z.string().exactOptional(),
        tls: z
          .object({ enabled: z.boolean(), serverName: z.string().exactOptional() })
          .exactOptional()
          .openapi({ required: ['enabled'] }),
      })
      .exactOptional()
      .openapi({ required: ['address'] }),
    rules: z
      .record(
        z.string(),
        z
          .array(
            z.strictObject({
              transform: z
                .strictObject({ headers: z.record(z.string(), z.string()).exactOptional() })
                .exactOptional(),
            }),
          )
          .max(1),
      )
      .exactOptional(),
    exposeLocalhostPorts: z.boolean().exactOptional(),
    allowPublicTraffic: z.boolean().exactOptional(),
    maskRequestHost: z.string().max(255).exactOptional(),
    httpsPorts: z.array(z.int().min(1).max(65535)).max(128).exactOptional(),
  })
  .openapi('SandboxNetworkInForce')

export const SandboxNetworkUpdateConfigSchema = z
  .strictObject({
    allowOut: z.array(z.string().min(1).max(255)).max(1024).exactOptional(),
    denyOut: z.array(z.string().min(1).max(255)).max(1024).exactOptional(),
    dnsServers: z.array(z.string().min(1).max(255)).max(8).exactOptional(),
    egressProxy: z
      .strictObject({
        address: z.string().max(259),
        username: z.string().max(255).exactOptional(),
        password: z.string().max(255).exactOptional(),
        tls: z
          .strictObject({
            enabled: z.boolean(),
            serverName: z
              .string()
              .regex(/^[A-Za-z0-9._-]{1,253}$/)
              .exactOptional(),
            caCert: z.string().max(8192).exactOptional(),
          })
          .nullable()
          .exactOptional()
          .openapi({ required: ['enabled'] }),
      })
      .nullable()
      .exactOptional()
      .openapi({ required: ['address'] }),
    rules: z
      .record(
        z.string(),
        z
          .array(
            z.strictObject({
              transform: z
                .strictObject({ headers: z.record(z.string(), z.string()).exactOptional() })
                .exactOptional(),
            }),
          )
          .max(1),
      )
      .nullable()
      .exactOptional(),
    allow_internet_access: z.boolean().exactOptional(),
  })
  .openapi('SandboxNetworkUpdateConfig')

export const SandboxAutoResumeConfigSchema = z
  .strictObject({ enabled: z.boolean() })
  .openapi({ required: ['enabled'] })
  .openapi('SandboxAutoResumeConfig')

export const EgressEntrySchema = z
  .object({
    kind: z.enum(['lookup', 'connection', 'header']),
    host: z.string(),
    address: z.string().exactOptional(),
    port: z.int().exactOptional(),
    protocol: z.enum(['tcp', 'udp']).exactOptional(),
    allowed: z.boolean(),
    rule: z.string(),
    header: z.string().exactOptional(),
    secret: z.string().exactOptional(),
    detail: z.string().exactOptional(),
    count: z.int(),
    lastAt: z.iso.datetime({ offset: true }),
  })
  .openapi({ required: ['kind', 'host', 'allowed', 'rule', 'count', 'lastAt'] })
  .openapi('EgressEntry')

export const EgressRecordSchema = z
  .object({ entries: z.array(EgressEntrySchema), isFull: z.boolean() })
  .openapi({ required: ['entries', 'isFull'] })
  .openapi('EgressRecord')

export const NewSecretSchema = z
  .strictObject({
    name: z.string().regex(/^[A-Za-z0-9_-]{1,128}$/),
    value: z.string(),
    metadata: z.record(z.string(), z.string()).exactOptional(),
    randomizedPlaceholder: z.boolean().exactOptional(),
  })
  .openapi({ required: ['name', 'value'] })
  .openapi('NewSecret')

export const SecretUpdateSchema = z
  .strictObject({ value: z.string(), metadata: z.record(z.string(), z.string()).exactOptional() })
  .openapi({ required: ['value'] })
  .openapi('SecretUpdate')

export const SecretSchema = z
  .object({
    secretID: z.string(),
    name: z.string(),
    currentVersion: z.int(),
    metadata: z.record(z.string(), z.string()),
    createdAt: z.iso.datetime({ offset: true }),
    updatedAt: z.iso.datetime({ offset: true }),
    placeholder: z.string().exactOptional(),
    randomizedPlaceholder: z.boolean(),
  })
  .openapi({
    required: [
      'secretID',
      'name',
      'currentVersion',
      'metadata',
      'createdAt',
      'updatedAt',
      'randomizedPlaceholder',
    ],
  })
  .openapi('Secret')

export const NewVolumeSchema = z
  .strictObject({
    name: z.string().regex(/^[A-Za-z0-9_-]{1,128}$/),
    limitMB: z.int().min(16).max(8388608).exactOptional().openapi({ 'x-brood': true }),
    sizeMB: z.int().min(64).max(1048576).exactOptional().openapi({ 'x-brood': true }),
    mode: z.enum(['exclusive', 'ro']).exactOptional().openapi({ 'x-brood': true }),
    image: z.string().min(1).max(512).exactOptional().openapi({ 'x-brood': true }),
    fromVolume: z.string().min(1).max(512).exactOptional().openapi({ 'x-brood': true }),
  })
  .openapi({ required: ['name'] })
  .openapi('NewVolume')

export const VolumeSchema = z
  .object({
    volumeID: z.string(),
    name: z.string(),
    mode: z.enum(['shared', 'exclusive', 'ro']).openapi({ 'x-brood': true }),
    status: z.literal('ready').openapi({ 'x-brood': true }),
    sizeMB: z.int().openapi({ 'x-brood': true }),
    createdAt: z.iso.datetime({ offset: true }).openapi({ 'x-brood': true }),
  })
  .openapi({ required: ['volumeID', 'name', 'mode', 'status', 'sizeMB', 'createdAt'] })
  .openapi('Volume')

export const VolumeAndTokenSchema = z
  .object({
    volumeID: z.string(),
    name: z.string(),
    mode: z.enum(['shared', 'exclusive', 'ro']).openapi({ 'x-brood': true }),
    status: z.literal('ready').openapi({ 'x-brood': true }),
    sizeMB: z.int().openapi({ 'x-brood': true }),
    createdAt: z.iso.datetime({ offset: true }).openapi({ 'x-brood': true }),
    token: z.string(),
    domain: z.string().exactOptional(),
  })
  .openapi({ required: ['volumeID', 'name', 'mode', 'status', 'sizeMB', 'createdAt', 'token'] })
  .openapi('VolumeAndToken')

export const VolumeEntrySchema = z
  .object({
    name: z.string(),
    type: z.enum(['file', 'directory', 'symlink', 'unknown']),
    path: z.string(),
    size: z.int(),
    mode: z.int(),
    uid: z.int(),
    gid: z.int(),
    atime: z.iso.datetime({ offset: true }),
    mtime: z.iso.datetime({ offset: true }),
    ctime: z.iso.datetime({ offset: true }),
    target: z.string().exactOptional(),
  })
  .openapi({
    required: ['name', 'type', 'path', 'size', 'mode', 'uid', 'gid', 'atime', 'mtime', 'ctime'],
  })
  .openapi('VolumeEntry')

export const VolumeOwnershipSchema = z
  .strictObject({
    uid: z.int().min(0).max(4294967294).exactOptional(),
    gid: z.int().min(0).max(4294967294).exactOptional(),
    mode: z.int().min(0).max(65535).exactOptional(),
  })
  .openapi('VolumeOwnership')

export const SandboxVolumeMountSchema = z
  .object({
    name: z.string().min(1).max(512),
    path: z.string().max(1024),
    readOnly: z.boolean().exactOptional().openapi({ 'x-brood': true }),
  })
  .openapi({ required: ['name', 'path'] })
  .openapi('SandboxVolumeMount')

export const AttachedDriveSchema = z
  .strictObject({
    driveID: z.string().regex(/^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$/),
    source: z
      .strictObject({ image: z.string().min(1).max(512) })
      .exactOptional()
      .openapi({ required: ['image'] }),
    readOnly: z.boolean().exactOptional(),
    mountPath: z
      .string()
      .regex(/^[^ ,:]{1,1024}$/)
      .exactOptional(),
    subPath: z
      .string()
      .regex(/^[^ ,:]{1,1024}$/)
      .exactOptional(),
    diskSizeMB: z.int().min(64).max(1048576).exactOptional(),
  })
  .openapi({ required: ['driveID'] })
  .openapi('AttachedDrive')

export const ExtensionParamsSchema = z.looseObject({}).openapi('ExtensionParams')

export const NewSandboxV2Schema = z
  .strictObject({
    templateID: z.string().min(1).max(512),
    timeout: z.int().min(0).max(315360000).default(300),
    cpuCount: CpuCountSchema.exactOptional(),
    memoryMB: MemoryMBSchema.exactOptional(),
    diskSizeMB: z.int().min(64).max(4194304).exactOptional(),
    metadata: SandboxMetadataSchema.exactOptional(),
    envVars: EnvVarsSchema.exactOptional(),
    idleTimeout: z.int().min(0).max(315360000).exactOptional().openapi({ 'x-brood': true }),
    pausedRetentionSeconds: z.int().min(3600).max(3153600000).nullable().exactOptional(),
    autoPause: z.boolean().exactOptional(),
    autoPauseMemory: z.boolean().exactOptional(),
    autoResume: SandboxAutoResumeConfigSchema.exactOptional(),
    allow_internet_access: z.boolean().exactOptional(),
    network: SandboxNetworkConfigSchema.exactOptional(),
    mcp: z.looseObject({}).nullable().exactOptional(),
    iam: z
      .strictObject({
        tokens: z
          .record(
            z.string(),
            z
              .strictObject({
                audience: z.string().min(1).max(2048),
                tokenType: z.string().regex(/^JWT-SVID$/),
              })
              .openapi({ required: ['audience', 'tokenType'] }),
          )
          .exactOptional(),
      })
      .nullable()
      .exactOptional(),
    volumeMounts: z.array(SandboxVolumeMountSchema).max(32).exactOptional(),
    customExtensionParams: ExtensionParamsSchema.exactOptional(),
  })
  .openapi({ required: ['templateID'] })
  .openapi('NewSandboxV2')

export const NewSandboxSchema = z
  .strictObject({
    templateID: z.string().min(1).max(512),
    timeout: z.int().min(0).max(315360000).default(15),
    secure: z.boolean().exactOptional(),
    cpuCount: CpuCountSchema.exactOptional(),
    memoryMB: MemoryMBSchema.exactOptional(),
    diskSizeMB: z.int().min(64).max(4194304).exactOptional(),
    metadata: SandboxMetadataSchema.exactOptional(),
    envVars: EnvVarsSchema.exactOptional(),
    idleTimeout: z.int().min(0).max(315360000).exactOptional().openapi({ 'x-brood': true }),
    pausedRetentionSeconds: z.int().min(3600).max(3153600000).nullable().exactOptional(),
    autoPause: z.boolean().exactOptional(),
    autoPauseMemory: z.boolean().exactOptional(),
    autoResume: SandboxAutoResumeConfigSchema.exactOptional(),
    allow_internet_access: z.boolean().exactOptional(),
    network: SandboxNetworkConfigSchema.exactOptional(),
    mcp: z.looseObject({}).nullable().exactOptional(),
    iam: z
      .strictObject({
        tokens: z
          .record(
            z.string(),
            z
              .strictObject({
                audience: z.string().min(1).max(2048),
                tokenType: z.string().regex(/^JWT-SVID$/),
              })
              .openapi({ required: ['audience', 'tokenType'] }),
          )
          .exactOptional(),
      })
      .nullable()
      .exactOptional(),
    volumeMounts: z.array(SandboxVolumeMountSchema).max(32).exactOptional(),
    customExtensionParams: ExtensionParamsSchema.exactOptional(),
  })
  .openapi({ required: ['templateID'] })
  .openapi('NewSandbox')

export const NewColdSandboxSchema = z
  .strictObject({
    image: z.string().min(1).max(512),
    timeout: z.int().min(0).max(315360000).default(300),
    secure: z.boolean().exactOptional(),
    allowInternetAccess: z.boolean().exactOptional(),
    attachedDrives: z.array(AttachedDriveSchema).max(12).exactOptional(),
    extraBootArgs: z.string().max(1024).exactOptional(),
    cpuCount: CpuCountSchema.exactOptional(),
    memoryMB: MemoryMBSchema.exactOptional(),
    diskSizeMB: z.int().min(64).max(4194304).exactOptional(),
    metadata: SandboxMetadataSchema.exactOptional(),
    envVars: EnvVarsSchema.exactOptional(),
    idleTimeout: z.int().min(0).max(315360000).exactOptional().openapi({ 'x-brood': true }),
    pausedRetentionSeconds: z.int().min(3600).max(3153600000).nullable().exactOptional(),
    autoPause: z.boolean().exactOptional(),
    autoPauseMemory: z.boolean().exactOptional(),
    autoResume: SandboxAutoResumeConfigSchema.exactOptional(),
    allow_internet_access: z.boolean().exactOptional(),
    network: SandboxNetworkConfigSchema.exactOptional(),
    mcp: z.looseObject({}).nullable().exactOptional(),
    iam: z
      .strictObject({
        tokens: z
          .record(
            z.string(),
            z
              .strictObject({
                audience: z.string().min(1).max(2048),
                tokenType: z.string().regex(/^JWT-SVID$/),
              })
              .openapi({ required: ['audience', 'tokenType'] }),
          )
          .exactOptional(),
      })
      .nullable()
      .exactOptional(),
    volumeMounts: z.array(SandboxVolumeMountSchema).max(32).exactOptional(),
    customExtensionParams: ExtensionParamsSchema.exactOptional(),
  })
  .openapi({ required: ['image'] })
  .openapi('NewColdSandbox')

export const ConnectSandboxV2Schema = z
  .strictObject({
    timeout: z.int().min(0).max(315360000).default(300),
    memory: z.boolean().exactOptional(),
    cpuCount: CpuCountSchema.exactOptional(),
    memoryMB: MemoryMBSchema.exactOptional(),
  })
  .openapi('ConnectSandboxV2')

export const SandboxSizeSchema = z
  .strictObject({
    cpuCount: CpuCountSchema.exactOptional(),
    memoryMB: MemoryMBSchema.exactOptional(),
  })
  .openapi('SandboxSize')

export const PausedRetentionRequestSchema = z
  .strictObject({ pausedRetentionSeconds: z.int().min(3600).max(3153600000).nullable() })
  .openapi({ required: ['pausedRetentionSeconds'] })
  .openapi('PausedRetentionRequest')

export const ConnectSandboxSchema = z
  .strictObject({ timeout: TimeoutSchema, memory: z.boolean().exactOptional() })
  .openapi({ required: ['timeout'] })
  .openapi('ConnectSandbox')

export const ResumedSandboxSchema = z
  .strictObject({
    timeout: z.int().min(0).max(315360000).default(15),
    memory: z.boolean().exactOptional(),
    autoPause: z.boolean().exactOptional(),
  })
  .openapi('ResumedSandbox')

export const SandboxTimeoutRequestSchema = z
  .strictObject({ timeout: TimeoutSchema })
  .openapi({ required: ['timeout'] })
  .openapi('SandboxTimeoutRequest')

export const SandboxRefreshRequestSchema = z
  .strictObject({ duration: z.int().min(0).max(3600).default(15) })
  .openapi('SandboxRefreshRequest')

export const SandboxPauseRequestSchema = z
  .strictObject({
    memory: z.boolean().default(true),
    requireHealthyGuest: z.boolean().exactOptional(),
  })
  .openapi('SandboxPauseRequest')

export const SandboxSnapshotRequestSchema = z
  .strictObject({
    name: z.string().min(1).max(512).exactOptional(),
    memory: z.boolean().default(true),
  })
  .openapi('SandboxSnapshotRequest')

export const SandboxForkRequestSchema = z
  .strictObject({
    count: z.int().min(1).max(100).exactOptional(),
    metadata: SandboxMetadataSchema.exactOptional(),
    envVars: EnvVarsSchema.exactOptional(),
    children: z
      .array(
        z.strictObject({
          metadata: SandboxMetadataSchema.exactOptional(),
          envVars: EnvVarsSchema.exactOptional(),
        }),
      )
      .min(1)
      .max(100)
      .exactOptional()
      .openapi({ 'x-brood': true }),
    timeout: z.int().min(0).max(315360000).default(300),
  })
  .openapi('SandboxForkRequest')

export const SandboxRollbackRequestSchema = z
  .strictObject({ snapshotID: z.string().min(1).max(512) })
  .openapi({ required: ['snapshotID'] })
  .openapi('SandboxRollbackRequest')

export const SandboxSchema = z
  .object({
    sandboxID: z.string(),
    templateID: z.string(),
    alias: z.string().exactOptional(),
    clientID: z.string(),
    envdVersion: z.string(),
    domain: z.string(),
    envdAccessToken: z.string().exactOptional(),
    cpuCount: z.int().exactOptional(),
    memoryMB: z.int().exactOptional(),
    trafficAccessToken: z.string().nullable().exactOptional(),
    warnings: z.array(z.string()).exactOptional().openapi({ 'x-brood': true }),
  })
  .openapi({ required: ['sandboxID', 'templateID', 'clientID', 'envdVersion', 'domain'] })
  .openapi('Sandbox')

export const SandboxTerminationSchema = z
  .object({
    sandboxID: z.string(),
    reason: EndReasonSchema,
    detail: z.string().exactOptional(),
    snapshotID: z.string().exactOptional(),
    endedAt: z.iso.datetime({ offset: true }),
  })
  .openapi({ required: ['sandboxID', 'reason', 'endedAt'] })
  .openapi('SandboxTermination')

export const ListedSandboxSchema = z
  .object({
    sandboxID: z.string(),
    templateID: z.string(),
    alias: z.string().exactOptional(),
    clientID: z.string(),
    envdVersion: z.string(),
    state: SandboxStateSchema,
    startedAt: z.iso.datetime({ offset: true }),
    endAt: z.iso.datetime({ offset: true }),
    cpuCount: z.int(),
    memoryMB: z.int(),
    diskSizeMB: z.int(),
    metadata: SandboxMetadataSchema.exactOptional(),
    volumeMounts: z.array(SandboxVolumeMountSchema).exactOptional(),
    maxCpuCount: z.int().exactOptional(),
    maxMemoryMB: z.int().exactOptional(),
    pausedRetentionSeconds: z.int().nullable(),
    expiresAt: z.iso.datetime({ offset: true }).nullable(),
    teamID: z.string().exactOptional().openapi({ 'x-brood': true }),
    idleTimeout: z.int().exactOptional().openapi({ 'x-brood': true }),
    asleep: z.boolean().exactOptional().openapi({ 'x-brood': true }),
    termination: SandboxTerminationSchema.exactOptional(),
    parentSandboxID: z.string().exactOptional().openapi({ 'x-brood': true }),
    nodeID: z.string().exactOptional().openapi({ 'x-brood': true }),
    uploaded: z.boolean().exactOptional().openapi({ 'x-brood': true }),
  })
  .openapi({
    required: [
      'sandboxID',
      'templateID',
      'clientID',
      'envdVersion',
      'state',
      'startedAt',
      'endAt',
      'cpuCount',
      'memoryMB',
      'diskSizeMB',
      'pausedRetentionSeconds',
      'expiresAt',
    ],
  })
  .openapi('ListedSandbox')

export const SandboxLifecycleSchema = z
  .object({ onTimeout: z.enum(['kill', 'pause']), autoResume: z.boolean() })
  .openapi({ required: ['onTimeout', 'autoResume'] })
  .openapi('SandboxLifecycle')

export const SandboxDetailSchema = z
  .object({
    sandboxID: z.string(),
    templateID: z.string(),
    alias: z.string().exactOptional(),
    clientID: z.string(),
    envdVersion: z.string(),
    state: SandboxStateSchema,
    startedAt: z.iso.datetime({ offset: true }),
    endAt: z.iso.datetime({ offset: true }),
    cpuCount: z.int(),
    memoryMB: z.int(),
    diskSizeMB: z.int(),
    metadata: SandboxMetadataSchema.exactOptional(),
    volumeMounts: z.array(SandboxVolumeMountSchema).exactOptional(),
    maxCpuCount: z.int().exactOptional(),
    maxMemoryMB: z.int().exactOptional(),
    pausedRetentionSeconds: z.int().nullable(),
    expiresAt: z.iso.datetime({ offset: true }).nullable(),
    teamID: z.string().exactOptional().openapi({ 'x-brood': true }),
    idleTimeout: z.int().exactOptional().openapi({ 'x-brood': true }),
    asleep: z.boolean().exactOptional().openapi({ 'x-brood': true }),
    termination: SandboxTerminationSchema.exactOptional(),
    parentSandboxID: z.string().exactOptional().openapi({ 'x-brood': true }),
    nodeID: z.string().exactOptional().openapi({ 'x-brood': true }),
    uploaded: z.boolean().exactOptional().openapi({ 'x-brood': true }),
    domain: z.string().exactOptional(),
    envdAccessToken: z.string().exactOptional(),
    allowInternetAccess: z.boolean().nullable().exactOptional(),
    network: SandboxNetworkInForceSchema.exactOptional(),
    lifecycle: SandboxLifecycleSchema.exactOptional(),
    pauseMode: z.enum(['full', 'filesystem']).exactOptional(),
    reverted: z
      .object({ at: z.iso.datetime({ offset: true }), to: z.iso.datetime({ offset: true }) })
      .exactOptional()
      .openapi({ 'x-brood': true, required: ['at', 'to'] }),
  })
  .openapi({
    required: [
      'sandboxID',
      'templateID',
      'clientID',
      'envdVersion',
      'state',
      'startedAt',
      'endAt',
      'cpuCount',
      'memoryMB',
      'diskSizeMB',
      'pausedRetentionSeconds',
      'expiresAt',
    ],
  })
  .openapi('SandboxDetail')

export const SandboxForkResultSchema = z
  .object({ sandbox: SandboxSchema.exactOptional(), error: ErrorSchema.exactOptional() })
  .openapi('SandboxForkResult')

export const SnapshotInfoSchema = z
  .object({
    snapshotID: z.string(),
    names: z.array(z.string()),
    sandboxID: z.string().exactOptional().openapi({ 'x-brood': true }),
    createdAt: z.iso.datetime({ offset: true }).exactOptional().openapi({ 'x-brood': true }),
    updatedAt: z.iso.datetime({ offset: true }).exactOptional().openapi({ 'x-brood': true }),
    cpuCount: z.int().exactOptional().openapi({ 'x-brood': true }),
    memoryMB: z.int().exactOptional().openapi({ 'x-brood': true }),
    diskSizeMB: z.int().exactOptional().openapi({ 'x-brood': true }),
    uploaded: z.boolean().exactOptional().openapi({ 'x-brood': true }),
  })
  .openapi({ required: ['snapshotID', 'names'] })
  .openapi('SnapshotInfo')

export const FamilySchema = z
  .object({
    sandboxes: z.array(
      z
        .object({
          sandboxID: z.string(),
          templateID: z.string(),
          alias: z.string().exactOptional(),
          clientID: z.string(),
          envdVersion: z.string(),
          state: SandboxStateSchema,
          startedAt: z.iso.datetime({ offset: true }),
          endAt: z.iso.datetime({ offset: true }),
          cpuCount: z.int(),
          memoryMB: z.int(),
          diskSizeMB: z.int(),
          metadata: SandboxMetadataSchema.exactOptional(),
          volumeMounts: z.array(SandboxVolumeMountSchema).exactOptional(),
          maxCpuCount: z.int().exactOptional(),
          maxMemoryMB: z.int().exactOptional(),
          pausedRetentionSeconds: z.int().nullable(),
          expiresAt: z.iso.datetime({ offset: true }).nullable(),
          teamID: z.string().exactOptional().openapi({ 'x-brood': true }),
          idleTimeout: z.int().exactOptional().openapi({ 'x-brood': true }),
          asleep: z.boolean().exactOptional().openapi({ 'x-brood': true }),
          termination: SandboxTerminationSchema.exactOptional(),
          parentSandboxID: z.string().exactOptional().openapi({ 'x-brood': true }),
          nodeID: z.string().exactOptional().openapi({ 'x-brood': true }),
          uploaded: z.boolean().exactOptional().openapi({ 'x-brood': true }),
          sourceSandboxID: z.string().exactOptional(),
          sourceSnapshotID: z.string().exactOptional(),
        })
        .openapi({
          required: [
            'sandboxID',
            'templateID',
            'clientID',
            'envdVersion',
            'state',
            'startedAt',
            'endAt',
            'cpuCount',
            'memoryMB',
            'diskSizeMB',
            'pausedRetentionSeconds',
            'expiresAt',
          ],
        }),
    ),
    snapshots: z.array(SnapshotInfoSchema),
    isWhole: z.boolean(),
  })
  .openapi({ required: ['sandboxes', 'snapshots', 'isWhole'] })
  .openapi('Family')

export const SandboxMetricSchema = z
  .object({
    timestamp: z.iso.datetime({ offset: true }),
    timestampUnix: z.int(),
    cpuCount: z.int(),
    cpuUsedPct: z.number(),
    memUsed: z.int(),
    memTotal: z.int(),
    memCache: z.int(),
    diskUsed: z.int(),
    diskTotal: z.int(),
  })
  .openapi({
    required: [
      'timestamp',
      'timestampUnix',
      'cpuCount',
      'cpuUsedPct',
      'memUsed',
      'memTotal',
      'memCache',
      'diskUsed',
      'diskTotal',
    ],
  })
  .openapi('SandboxMetric')

export const SandboxesWithMetricsSchema = z
  .object({ sandboxes: z.record(z.string(), SandboxMetricSchema) })
  .openapi({ required: ['sandboxes'] })
  .openapi('SandboxesWithMetrics')

export const SandboxLogEntrySchema = z
  .object({
    timestamp: z.iso.datetime({ offset: true }),
    level: LogLevelSchema,
    message: z.string(),
    fields: z.record(z.string(), z.string()),
  })
  .openapi({ required: ['timestamp', 'level', 'message', 'fields'] })
  .openapi('SandboxLogEntry')

export const SandboxLogSchema = z
  .object({ timestamp: z.iso.datetime({ offset: true }), line: z.string() })
  .openapi({ required: ['timestamp', 'line'] })
  .openapi('SandboxLog')

export const SandboxLogsSchema = z
  .object({ logs: z.array(SandboxLogSchema), logEntries: z.array(SandboxLogEntrySchema) })
  .openapi({ required: ['logs', 'logEntries'] })
  .openapi('SandboxLogs')

export const SandboxLogsV2ResponseSchema = z
  .object({ logs: z.array(SandboxLogEntrySchema) })
  .openapi({ required: ['logs'] })
  .openapi('SandboxLogsV2Response')

export const TemplateBuildStatusSchema = z
  .enum(['waiting', 'building', 'ready', 'error'])
  .openapi('TemplateBuildStatus')

export const TemplateBuildStatusListSchema = commaSeparated(z
  .array(TemplateBuildStatusSchema)
  .max(8)
  .openapi('TemplateBuildStatusList'))

export const TagFilterSchema = commaSeparated(z.array(z.string().max(128)).max(100).openapi('TagFilter'))

export const TagListSchema = z.array(z.string().min(1).max(128)).max(100).openapi('TagList')

export const TemplateSchema = z
  .object({
    templateID: z.string(),
    buildID: z.string(),
    buildStatus: TemplateBuildStatusSchema,
    names: z.array(z.string()),
    aliases: z.array(z.string()),
    public: z.boolean(),
    cpuCount: z.int(),
    memoryMB: z.int(),
    maxCpuCount: z.int().exactOptional(),
    maxMemoryMB: z.int().exactOptional(),
    diskSizeMB: z.int(),
    envdVersion: z.string(),
    createdAt: z.iso.datetime({ offset: true }),
    updatedAt: z.iso.datetime({ offset: true }),
    createdBy: z.null().nullable(),
    lastSpawnedAt: z.iso.datetime({ offset: true }).nullable(),
    spawnCount: z.int(),
    buildCount: z.int(),
    isDefault: z.boolean(),
  })
  .openapi({
    required: [
      'templateID',
      'buildID',
      'buildStatus',
      'names',
      'aliases',
      'public',
      'cpuCount',
      'memoryMB',
      'diskSizeMB',
      'envdVersion',
      'createdAt',
      'updatedAt',
      'createdBy',
      'lastSpawnedAt',
      'spawnCount',
      'buildCount',
      'isDefault',
    ],
  })
  .openapi('Template')

export const TemplateBuildSchema = z
  .object({
    buildID: z.uuid(),
    status: TemplateBuildStatusSchema,
    createdAt: z.iso.datetime({ offset: true }),
    updatedAt: z.iso.datetime({ offset: true }),
    finishedAt: z.iso.datetime({ offset: true }).exactOptional(),
    cpuCount: z.int(),
    memoryMB: z.int(),
    maxCpuCount: z.int().exactOptional(),
    maxMemoryMB: z.int().exactOptional(),
    diskSizeMB: z.int().exactOptional(),
    envdVersion: z.string().exactOptional(),
  })
  .openapi({ required: ['buildID', 'status', 'createdAt', 'updatedAt', 'cpuCount', 'memoryMB'] })
  .openapi('TemplateBuild')

export const TemplateV2Schema = z
  .object({
    templateID: z.string(),
    buildID: z.string(),
    buildStatus: TemplateBuildStatusSchema,
    names: z.array(z.string()),
    aliases: z.array(z.string()),
    public: z.boolean(),
    cpuCount: z.int(),
    memoryMB: z.int(),
    maxCpuCount: z.int().exactOptional(),
    maxMemoryMB: z.int().exactOptional(),
    diskSizeMB: z.int(),
    envdVersion: z.string(),
    createdAt: z.iso.datetime({ offset: true }),
    updatedAt: z.iso.datetime({ offset: true }),
    createdBy: z.null().nullable(),
    lastSpawnedAt: z.iso.datetime({ offset: true }).nullable(),
    spawnCount: z.int(),
    buildCount: z.int(),
    isDefault: z.boolean(),
    defaultBuild: TemplateBuildSchema.exactOptional(),
  })
  .openapi({
    required: [
      'templateID',
      'buildID',
      'buildStatus',
      'names',
      'aliases',
      'public',
      'cpuCount',
      'memoryMB',
      'diskSizeMB',
      'envdVersion',
      'createdAt',
      'updatedAt',
      'createdBy',
      'lastSpawnedAt',
      'spawnCount',
      'buildCount',
      'isDefault',
    ],
  })
  .openapi('TemplateV2')

export const TemplateWithBuildsSchema = z
  .object({
    templateID: z.string(),
    buildID: z.string(),
    buildStatus: TemplateBuildStatusSchema,
    names: z.array(z.string()),
    aliases: z.array(z.string()),
    public: z.boolean(),
    cpuCount: z.int(),
    memoryMB: z.int(),
    maxCpuCount: z.int().exactOptional(),
    maxMemoryMB: z.int().exactOptional(),
    diskSizeMB: z.int(),
    envdVersion: z.string(),
    createdAt: z.iso.datetime({ offset: true }),
    updatedAt: z.iso.datetime({ offset: true }),
    createdBy: z.null().nullable(),
    lastSpawnedAt: z.iso.datetime({ offset: true }).nullable(),
    spawnCount: z.int(),
    buildCount: z.int(),
    isDefault: z.boolean(),
    builds: z.array(TemplateBuildSchema),
  })
  .openapi({
    required: [
      'templateID',
      'buildID',
      'buildStatus',
      'names',
      'aliases',
      'public',
      'cpuCount',
      'memoryMB',
      'diskSizeMB',
      'envdVersion',
      'createdAt',
      'updatedAt',
      'createdBy',
      'lastSpawnedAt',
      'spawnCount',
      'buildCount',
      'isDefault',
      'builds',
    ],
  })
  .openapi('TemplateWithBuilds')

export const TemplateBuildWithTagsSchema = z
  .object({
    buildID: z.uuid(),
    status: TemplateBuildStatusSchema,
    createdAt: z.iso.datetime({ offset: true }),
    updatedAt: z.iso.datetime({ offset: true }),
    finishedAt: z.iso.datetime({ offset: true }).exactOptional(),
    cpuCount: z.int(),
    memoryMB: z.int(),
    maxCpuCount: z.int().exactOptional(),
    maxMemoryMB: z.int().exactOptional(),
    diskSizeMB: z.int().exactOptional(),
    envdVersion: z.string().exactOptional(),
    tags: z.array(z.string()),
  })
  .openapi({
    required: ['buildID', 'status', 'createdAt', 'updatedAt', 'cpuCount', 'memoryMB', 'tags'],
  })
  .openapi('TemplateBuildWithTags')

export const TemplateAliasResponseSchema = z
  .object({ templateID: z.string(), public: z.boolean() })
  .openapi({ required: ['templateID', 'public'] })
  .openapi('TemplateAliasResponse')

export const TemplateUpdateRequestSchema = z
  .strictObject({ public: z.boolean().exactOptional() })
  .openapi('TemplateUpdateRequest')

export const TemplateUpdateResponseSchema = z
  .object({ names: z.array(z.string()) })
  .openapi({ required: ['names'] })
  .openapi('TemplateUpdateResponse')

export const TemplateTagSchema = z
  .object({ tag: z.string(), buildID: z.uuid(), createdAt: z.iso.datetime({ offset: true }) })
  .openapi({ required: ['tag', 'buildID', 'createdAt'] })
  .openapi('TemplateTag')

export const AssignTemplateTagsRequestSchema = z
  .strictObject({ target: z.string().min(1).max(512), tags: TagListSchema })
  .openapi({ required: ['target', 'tags'] })
  .openapi('AssignTemplateTagsRequest')

export const AssignedTemplateTagsSchema = z
  .object({ buildID: z.uuid(), tags: z.array(z.string()) })
  .openapi({ required: ['buildID', 'tags'] })
  .openapi('AssignedTemplateTags')

export const DeleteTemplateTagsRequestSchema = z
  .strictObject({ name: z.string().min(1).max(512), tags: TagListSchema })
  .openapi({ required: ['name', 'tags'] })
  .openapi('DeleteTemplateTagsRequest')

export const TemplatePushRequestSchema = z
  .strictObject({
    image: z.string().min(1).max(512),
    username: z.string().max(16384).exactOptional(),
    password: z.string().max(16384).exactOptional(),
  })
  .openapi({ required: ['image'] })
  .openapi('TemplatePushRequest')

export const PushedTemplateSchema = z
  .object({ image: z.string(), digest: z.string() })
  .openapi({ required: ['image', 'digest'] })
  .openapi('PushedTemplate')

export const TemplateBuildRequestV3Schema = z
  .strictObject({
    name: z.string().min(1).max(512).exactOptional(),
    alias: z.string().min(1).max(512).exactOptional(),
    tags: TagListSchema.exactOptional(),
    cpuCount: CpuCountSchema.exactOptional(),
    memoryMB: MemoryMBSchema.exactOptional(),
    maxCpuCount: CpuCountSchema.exactOptional(),
    maxMemoryMB: MemoryMBSchema.exactOptional(),
    minFreeDiskMb: z.int().min(0).max(4194304).exactOptional(),
    teamID: z.string().max(128).exactOptional(),
  })
  .openapi('TemplateBuildRequestV3')

export const TemplateRequestResponseV3Schema = z
  .object({
    templateID: z.string(),
    buildID: z.string(),
    names: z.array(z.string()),
    aliases: z.array(z.string()),
    tags: z.array(z.string()),
    public: z.boolean(),
  })
  .openapi({ required: ['templateID', 'buildID', 'names', 'aliases', 'tags', 'public'] })
  .openapi('TemplateRequestResponseV3')

export const TemplateBuildFileUploadSchema = z
  .object({
    present: z.boolean(),
    url: z.string(),
    headers: z.record(z.string(), z.string()).exactOptional(),
  })
  .openapi({ required: ['present', 'url'] })
  .openapi('TemplateBuildFileUpload')

export const TemplateStepSchema = z
  .object({
    type: z.string().max(32),
    args: z.array(z.string().max(130000)).max(2048).exactOptional(),
    filesHash: z
      .string()
      .regex(/^[A-Za-z0-9_-]{1,128}$/)
      .exactOptional(),
    force: z.boolean().nullable().exactOptional(),
  })
  .openapi({ required: ['type'] })
  .openapi('TemplateStep')

export const GeneralRegistrySchema = z
  .strictObject({
    type: z.literal('registry'),
    username: z.string().max(16384),
    password: z.string().max(16384),
  })
  .openapi({ required: ['type', 'username', 'password'] })
  .openapi('GeneralRegistry')

export const GCPRegistrySchema = z
  .strictObject({ type: z.literal('gcp'), serviceAccountJson: z.string().max(16384) })
  .openapi({ required: ['type', 'serviceAccountJson'] })
  .openapi('GCPRegistry')

export const AWSRegistrySchema = z
  .strictObject({
    type: z.literal('aws'),
    awsAccessKeyId: z.string().max(16384),
    awsSecretAccessKey: z.string().max(16384),
    awsRegion: z.string().max(16384),
  })
  .openapi({ required: ['type', 'awsAccessKeyId', 'awsSecretAccessKey', 'awsRegion'] })
  .openapi('AWSRegistry')

export const FromImageRegistrySchema = z
  .xor([GeneralRegistrySchema, GCPRegistrySchema, AWSRegistrySchema])
  .openapi('FromImageRegistry')

export const FromDockerfileSchema = z
  .strictObject({
    dockerfile: z.string().max(262144),
    filesHash: z
      .string()
      .regex(/^[A-Za-z0-9_-]{1,128}$/)
      .exactOptional(),
    dockerignore: z.string().max(130000).exactOptional(),
    target: z
      .string()
      .regex(/^[A-Za-z][A-Za-z0-9_.-]{0,127}$/)
      .exactOptional(),
    buildArgs: z
      .record(z.string(), z.string().max(130000))
      .refine(
        (o) =>
          Object.keys(o).every((k) => new RegExp('^[A-Za-z0-9_][A-Za-z0-9_.-]{0,255}$').test(k)),
        { error: 'A name has up to 256 letters, digits, "_", "." and "-"' },
      )
      .exactOptional(),
    secrets: z
      .record(z.string(), z.string().max(130000))
      .refine(
        (o) =>
          Object.keys(o).every((k) => new RegExp('^[A-Za-z0-9_][A-Za-z0-9_.-]{0,255}$').test(k)),
        { error: 'A name has up to 256 letters, digits, "_", "." and "-"' },
      )
      .exactOptional(),
    registryLogins: z
      .record(
        z.string(),
        z
          .strictObject({ username: z.string().max(16384), password: z.string().max(16384) })
          .openapi({ required: ['username', 'password'] }),
      )
      .exactOptional(),
  })
  .openapi({ required: ['dockerfile'] })
  .openapi('FromDockerfile')

export const TemplateBuildStartV2Schema = z
  .strictObject({
    fromImage: z.string().min(1).max(512).exactOptional(),
    fromImageRegistry: FromImageRegistrySchema.exactOptional(),
    fromTemplate: z.string().min(1).max(512).exactOptional(),
    fromDockerfile: FromDockerfileSchema.exactOptional(),
    diskSizeMB: z.int().min(64).max(4194304).exactOptional(),
    steps: z.array(TemplateStepSchema).max(1000).exactOptional(),
    startCmd: z.string().max(130000).exactOptional(),
    readyCmd: z.string().max(130000).exactOptional(),
    force: z.boolean().exactOptional(),
  })
  .openapi('TemplateBuildStartV2')

export const BuildLogEntrySchema = z
  .object({
    timestamp: z.iso.datetime({ offset: true }),
    level: LogLevelSchema,
    message: z.string(),
    step: z.string().exactOptional(),
  })
  .openapi({ required: ['timestamp', 'level', 'message'] })
  .openapi('BuildLogEntry')

export const BuildStatusReasonSchema = z
  .object({
    message: z.string(),
    step: z.string().exactOptional(),
    logEntries: z.array(BuildLogEntrySchema).exactOptional(),
  })
  .openapi({ required: ['message'] })
  .openapi('BuildStatusReason')

export const TemplateBuildInfoSchema = z
  .object({
    templateID: z.string(),
    buildID: z.string(),
    status: TemplateBuildStatusSchema,
    reason: BuildStatusReasonSchema.exactOptional(),
    logEntries: z.array(BuildLogEntrySchema),
    logs: z.array(z.string()),
  })
  .openapi({ required: ['templateID', 'buildID', 'status', 'logEntries', 'logs'] })
  .openapi('TemplateBuildInfo')

export const TemplateBuildLogsResponseSchema = z
  .object({ logs: z.array(BuildLogEntrySchema) })
  .openapi({ required: ['logs'] })
  .openapi('TemplateBuildLogsResponse')

export const NodeMetricsSchema = z
  .object({
    cpuCount: z.int(),
    memoryTotalBytes: z.int(),
    allocatedCPU: z.int(),
    allocatedMemoryBytes: z.int(),
    memoryUsedBytes: z.int().exactOptional(),
    pausedAllocatedCPU: z.int().exactOptional(),
    pausedAllocatedMemoryBytes: z.int().exactOptional(),
    cpuPercent: z.int().exactOptional(),
    disks: z
      .array(
        z.object({
          mountPoint: z.string().exactOptional(),
          device: z.string().exactOptional(),
          filesystemType: z.string().exactOptional(),
          usedBytes: z.int().exactOptional(),
          totalBytes: z.int().exactOptional(),
        }),
      )
      .exactOptional(),
  })
  .openapi({ required: ['cpuCount', 'memoryTotalBytes', 'allocatedCPU', 'allocatedMemoryBytes'] })
  .openapi('NodeMetrics')

export const NodeSchema = z
  .object({
    id: z.string(),
    status: z.enum(['ready', 'draining', 'unhealthy']),
    version: z.string(),
    hypervisor: z.string(),
    platform: z
      .object({
        hypervisorVersion: z.string(),
        accelerator: z.enum(['kvm', 'tcg']),
        cpu: z.string(),
        hostKernel: z.string(),
      })
      .exactOptional()
      .openapi({ required: ['hypervisorVersion', 'accelerator', 'cpu', 'hostKernel'] }),
    sandboxCount: z.int(),
    sandboxStartingCount: z.int().exactOptional(),
    sandboxPausedCount: z.int().exactOptional(),
    createSuccesses: z.int().exactOptional(),
    createFails: z.int().exactOptional(),
    clusterID: z.string().exactOptional(),
    serviceInstanceID: z.string().exactOptional(),
    commit: z.string().exactOptional(),
    machineInfo: z
      .object({
        cpuFamily: z.string().exactOptional(),
        cpuModel: z.string().exactOptional(),
        cpuModelName: z.string().exactOptional(),
        cpuArchitecture: z.string().exactOptional(),
      })
      .exactOptional(),
    address: z.string().exactOptional(),
    lastSeenAt: z.iso.datetime({ offset: true }).exactOptional(),
    metrics: NodeMetricsSchema,
  })
  .openapi({ required: ['id', 'status', 'version', 'hypervisor', 'sandboxCount', 'metrics'] })
  .openapi('Node')

export const DrainResultSchema = z
  .object({ moved: z.int(), paused: z.int() })
  .openapi({ required: ['moved', 'paused'] })
  .openapi('DrainResult')

export const NewApiKeySchema = z
  .strictObject({
    name: z.string().min(1).max(128),
    team: z
      .string()
      .regex(/^[a-z0-9_-]{1,64}$/)
      .exactOptional(),
    admin: z.boolean().default(false),
  })
  .openapi({ required: ['name'] })
  .openapi('NewApiKey')

export const ApiKeySchema = z
  .object({
    id: z.string(),
    name: z.string(),
    team: z.string(),
    admin: z.boolean(),
    createdAt: z.iso.datetime({ offset: true }),
  })
  .openapi({ required: ['id', 'name', 'team', 'admin', 'createdAt'] })
  .openapi('ApiKey')

export const CreatedApiKeySchema = z
  .object({
    id: z.string(),
    name: z.string(),
    team: z.string(),
    admin: z.boolean(),
    createdAt: z.iso.datetime({ offset: true }),
    key: z.string(),
  })
  .openapi({ required: ['id', 'name', 'team', 'admin', 'createdAt', 'key'] })
  .openapi('CreatedApiKey')

export const DataFaultSchema = z
  .object({
    id: z.string(),
    state: z.enum(['damaged', 'mended', 'unreadable']),
    detail: z.string(),
    affects: z.array(
      z
        .object({
          kind: z.enum(['sandbox', 'template', 'snapshot', 'build_cache']),
          id: z.string(),
          team: z.string(),
          name: z.string().exactOptional(),
        })
        .openapi({ required: ['kind', 'id', 'team'] }),
    ),
  })
  .openapi({ required: ['id', 'state', 'detail', 'affects'] })
  .openapi('DataFault')

export const CheckReportSchema = z
  .object({
    filesChecked: z.int(),
    filesWithoutChecksums: z.int(),
    faults: z.array(DataFaultSchema),
  })
  .openapi({ required: ['filesChecked', 'filesWithoutChecksums', 'faults'] })
  .openapi('CheckReport')

export const GarbageCollectionSchema = z
  .object({ layersRemoved: z.int(), bytesFreed: z.int() })
  .openapi({ required: ['layersRemoved', 'bytesFreed'] })
  .openapi('GarbageCollection')

export const EventTypeSchema = z
  .enum([
    'sandbox.lifecycle.created',
    'sandbox.lifecycle.updated',
    'sandbox.lifecycle.paused',
    'sandbox.lifecycle.resumed',
    'sandbox.lifecycle.checkpointed',
    'sandbox.lifecycle.killed',
  ])
  .openapi('EventType')

export const EventTypeListSchema = commaSeparated(z.array(EventTypeSchema).max(16).openapi('EventTypeList'))

export const SandboxEventSchema = z
  .object({
    id: z.uuid(),
    version: z.literal('v2'),
    type: EventTypeSchema,
    timestamp: z.iso.datetime({ offset: true }),
    eventData: z
      .looseObject({
        change: z
          .enum([
            'created',
            'paused',
            'resumed',
            'slept',
            'woke',
            'snapshot_taken',
            'rolled_back',
            'reverted',
            'updated',
            'moved',
            'ended',
          ])
          .openapi({ 'x-brood': true }),
        message: z.string().openapi({ 'x-brood': true }),
        sandbox_metadata: z.record(z.string(), z.string()),
        key_name: z.string().exactOptional().openapi({ 'x-brood': true }),
        phases_ms: z.record(z.string(), z.number()).exactOptional().openapi({ 'x-brood': true }),
        end_reason: EndReasonSchema.exactOptional(),
      })
      .openapi({ required: ['change', 'message', 'sandbox_metadata'] }),
    sandboxId: z.string(),
    sandboxExecutionId: z.string(),
    sandboxTemplateId: z.string(),
    sandboxBuildId: z.string(),
    sandboxTeamId: z.string(),
  })
  .openapi({
    required: [
      'id',
      'version',
      'type',
      'timestamp',
      'eventData',
      'sandboxId',
      'sandboxExecutionId',
      'sandboxTemplateId',
      'sandboxBuildId',
      'sandboxTeamId',
    ],
  })
  .openapi('SandboxEvent')

export const AdminEventSchema = z
  .object({
    id: z.uuid(),
    type: z.string(),
    timestamp: z.iso.datetime({ offset: true }),
    eventData: z
      .looseObject({
        message: z.string(),
        key_name: z.string().exactOptional(),
        key_id: z.string().exactOptional(),
      })
      .openapi({ required: ['message'] }),
  })
  .openapi({ required: ['id', 'type', 'timestamp', 'eventData'] })
  .openapi('AdminEvent')

export const NewWebhookSchema = z
  .strictObject({
    name: z.string().min(1).max(128),
    url: z.string().max(2048),
    events: z.array(EventTypeSchema).min(1).max(16),
    signatureSecret: z.string().min(1).max(1024),
    enabled: z.boolean().exactOptional(),
  })
  .openapi({ required: ['name', 'url', 'events', 'signatureSecret'] })
  .openapi('NewWebhook')

export const WebhookUpdateSchema = z
  .strictObject({
    name: z.string().min(1).max(128).exactOptional(),
    url: z.string().max(2048).exactOptional(),
    events: z.array(EventTypeSchema).min(1).max(16).exactOptional(),
    signatureSecret: z.string().min(1).max(1024).exactOptional(),
    enabled: z.boolean().exactOptional(),
  })
  .openapi('WebhookUpdate')

export const WebhookSchema = z
  .object({
    id: z.string(),
    teamId: z.string(),
    name: z.string(),
    createdAt: z.iso.datetime({ offset: true }),
    url: z.string(),
    enabled: z.boolean(),
    events: z.array(z.string()),
  })
  .openapi({ required: ['id', 'teamId', 'name', 'createdAt', 'url', 'enabled', 'events'] })
  .openapi('Webhook')

export const DeliveryStatusListSchema = commaSeparated(z
  .array(z.enum(['success', 'failed']))
  .max(4)
  .openapi('DeliveryStatusList'))

export const WebhookAttemptSchema = z
  .object({
    id: z.string(),
    teamId: z.string(),
    webhookId: z.string(),
    eventId: z.string(),
    sandboxId: z.string(),
    eventType: z.string(),
    status: z.enum(['success', 'failed']),
    timestamp: z.iso.datetime({ offset: true }),
    durationMs: z.int(),
    requestUrl: z.string(),
    requestBody: z.string(),
    requestHeaders: z.string(),
    responseHttpStatusCode: z.int().nullable().exactOptional(),
    responseHeaders: z.string().nullable().exactOptional(),
    responseBody: z.string().nullable().exactOptional(),
    errorMessage: z.string().nullable().exactOptional(),
    errorClass: z.string().nullable().exactOptional(),
  })
  .openapi({
    required: [
      'id',
      'teamId',
      'webhookId',
      'eventId',
      'sandboxId',
      'eventType',
      'status',
      'timestamp',
      'durationMs',
      'requestUrl',
      'requestBody',
      'requestHeaders',
    ],
  })
  .openapi('WebhookAttempt')

export const WebhookDeliveriesSchema = z
  .object({
    nextCursor: z.string().nullable(),
    data: z.array(
      z
        .object({
          eventId: z.string(),
          eventType: z.string(),
          sandboxId: z.string(),
          nextAttemptAt: z.iso.datetime({ offset: true }).exactOptional().openapi({ 'x-brood': true }),
          attempts: z.array(WebhookAttemptSchema),
        })
        .openapi({ required: ['eventId', 'eventType', 'sandboxId', 'attempts'] }),
    ),
  })
  .openapi({ required: ['data', 'nextCursor'] })
  .openapi('WebhookDeliveries')

export const WebhookStatsSchema = z
  .object({
    total: z.int(),
    failed: z.int(),
    durationMs: z
      .object({ minimum: z.number(), average: z.number(), maximum: z.number() })
      .openapi({ required: ['minimum', 'average', 'maximum'] }),
    buckets: z.array(
      z
        .object({
          timestamp: z.iso.datetime({ offset: true }),
          total: z.int(),
          failed: z.int(),
          durationMs: z
            .object({ minimum: z.number(), average: z.number(), maximum: z.number() })
            .openapi({ required: ['minimum', 'average', 'maximum'] }),
        })
        .openapi({ required: ['timestamp', 'total', 'failed', 'durationMs'] }),
    ),
  })
  .openapi({ required: ['total', 'failed', 'durationMs', 'buckets'] })
  .openapi('WebhookStats')

export const OverviewSchema = z
  .object({
    team: z.string(),
    admin: z.boolean(),
    running: z.int(),
    asleep: z.int(),
    paused: z.int(),
    queued: z.int(),
    vcpus: z.int(),
    memoryMB: z.int(),
    storedBytes: z.int().exactOptional(),
    endings: z.record(z.string(), z.int()),
  })
  .openapi({
    required: [
      'team',
      'admin',
      'running',
      'asleep',
      'paused',
      'queued',
      'vcpus',
      'memoryMB',
      'endings',
    ],
  })
  .openapi('Overview')

export const QuotasSchema = z
  .strictObject({
    sandboxes: z.int().min(0).max(9007199254740991).exactOptional(),
    vcpus: z.int().min(0).max(9007199254740991).exactOptional(),
    memoryMB: z.int().min(0).max(9007199254740991).exactOptional(),
    storedBytes: z.int().min(0).max(9007199254740991).exactOptional(),
    timeoutSeconds: z.int().min(0).max(9007199254740991).exactOptional(),
    requestsPerSecond: z.int().min(0).max(9007199254740991).exactOptional(),
  })
  .openapi('Quotas')

export const TeamSummarySchema = z
  .object({
    teamID: z.string(),
    quotas: QuotasSchema,
    use: z
      .object({
        sandboxes: z.int(),
        vcpus: z.int(),
        memoryMB: z.int(),
        storedBytes: z.int(),
        pausedSandboxes: z.int(),
        keys: z.int(),
      })
      .openapi({
        required: ['sandboxes', 'vcpus', 'memoryMB', 'storedBytes', 'pausedSandboxes', 'keys'],
      }),
  })
  .openapi({ required: ['teamID', 'quotas', 'use'] })
  .openapi('TeamSummary')

export const TeamUsageSchema = z
  .object({ starts: z.int(), vcpuSeconds: z.number(), gibSeconds: z.number() })
  .openapi({ required: ['starts', 'vcpuSeconds', 'gibSeconds'] })
  .openapi('TeamUsage')

export const TeamMetricSchema = z
  .object({
    timestamp: z.iso.datetime({ offset: true }),
    timestampUnix: z.int(),
    concurrentSandboxes: z.int(),
    sandboxStartRate: z.number(),
  })
  .openapi({ required: ['timestamp', 'timestampUnix', 'concurrentSandboxes', 'sandboxStartRate'] })
  .openapi('TeamMetric')

export const TeamMetricMaxSchema = z
  .object({ timestamp: z.iso.datetime({ offset: true }), timestampUnix: z.int(), value: z.number() })
  .openapi({ required: ['timestamp', 'timestampUnix', 'value'] })
  .openapi('TeamMetricMax')

export const NewSessionSchema = z.strictObject({ link: z.boolean().exactOptional() }).openapi('NewSession')

export const SessionSchema = z
  .object({ token: z.string(), expiresAt: z.iso.datetime({ offset: true }) })
  .openapi({ required: ['token', 'expiresAt'] })
  .openapi('Session')

export const StorageReportSchema = z
  .object({
    totalBytes: z.int(),
    kinds: z.array(
      z
        .object({
          kind: z.enum(['sandbox', 'snapshot', 'template', 'volume', 'build_cache']),
          bytes: z.int(),
          freeableBytes: z.int(),
          count: z.int(),
        })
        .openapi({ required: ['kind', 'count', 'bytes', 'freeableBytes'] }),
    ),
    largest: z.array(
      z
        .object({
          kind: z.enum(['sandbox', 'snapshot', 'template', 'volume', 'build_cache']),
          bytes: z.int(),
          freeableBytes: z.int(),
          id: z.string(),
          name: z.string().exactOptional(),
          team: z.string(),
        })
        .openapi({ required: ['kind', 'id', 'team', 'bytes', 'freeableBytes'] }),
    ),
  })
  .openapi({ required: ['totalBytes', 'kinds', 'largest'] })
  .openapi('StorageReport')

const FailureResponse = {
  description: '',
  content: { 'application/json': { schema: ErrorSchema } },
}

const NotFoundResponse = {
  description: '',
  content: { 'application/json': { schema: ErrorSchema } },
}

const ConflictResponse = {
  description: '',
  content: { 'application/json': { schema: ErrorSchema } },
}

const BusyResponse = {
  description: '',
  headers: z.object({ 'Retry-After': { schema: z.int().exactOptional() } }),
  content: { 'application/json': { schema: ErrorSchema } },
}

export const SandboxIDParamsSchema = z
  .string()
  .min(1)
  .max(512)
  .openapi({
    param: {
      name: 'sandboxID',
      in: 'path',
      required: true,
      schema: { type: 'string', minLength: 1, maxLength: 512 },
    },
  })

export const TemplateIDParamsSchema = z
  .string()
  .min(1)
  .max(512)
  .openapi({
    param: {
      name: 'templateID',
      in: 'path',
      required: true,
      schema: { type: 'string', minLength: 1, maxLength: 512 },
    },
  })

export const BuildIDParamsSchema = z
  .string()
  .regex(/^([0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}|[a-z0-9]{20})$/)
  .openapi({
    param: {
      name: 'buildID',
      in: 'path',
      required: true,
      schema: {
        type: 'string',
        pattern: '^([0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}|[a-z0-9]{20})$',
      },
    },
  })

export const NodeIDParamsSchema = z
  .string()
  .min(1)
  .max(512)
  .openapi({
    param: {
      name: 'nodeID',
      in: 'path',
      required: true,
      schema: { type: 'string', minLength: 1, maxLength: 512 },
    },
  })

export const LimitParamsSchema = z.coerce
  .number()
  .pipe(z.int().min(1).max(100))
  .default(100)
  .openapi({
    param: {
      name: 'limit',
      in: 'query',
      schema: { type: 'integer', minimum: 1, maximum: 100, default: 100 },
    },
  })

export const NextTokenParamsSchema = z
  .string()
  .max(512)
  .exactOptional()
  .openapi({
    param: { name: 'nextToken', in: 'query', schema: { type: 'string', maxLength: 512 } },
  })

export const MetadataFilterParamsSchema = z
  .string()
  .max(16384)
  .exactOptional()
  .openapi({
    param: { name: 'metadata', in: 'query', schema: { type: 'string', maxLength: 16384 } },
  })

export const IdempotencyKeyParamsSchema = z
  .string()
  .regex(/^[A-Za-z0-9_-]{1,255}$/)
  .exactOptional()
  .openapi({
    param: {
      name: 'Idempotency-Key',
      in: 'header',
      schema: { type: 'string', pattern: '^[A-Za-z0-9_-]{1,255}$' },
    },
  })

export const NextTokenHeaderSchema = z.string().exactOptional()

const ApiKeySecurityScheme = { type: 'apiKey', in: 'header', name: 'X-API-Key' }

const VolumeTokenSecurityScheme = { type: 'http', scheme: 'bearer' }

const AdminKeySecurityScheme = { type: 'apiKey', in: 'header', name: 'X-API-Key' }

export const getHealthRoute = createRoute({
  method: 'get',
  path: '/health',
  tags: ['operations'],
  summary: 'Check readiness',
  operationId: 'getHealth',
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const listSandboxesV2Route = createRoute({
  method: 'get',
  path: '/v2/sandboxes',
  tags: ['sandboxes'],
  summary: 'List running and paused sandboxes, or those that ended',
  operationId: 'listSandboxesV2',
  request: {
    query: z.object({
      metadata: MetadataFilterParamsSchema,
      state: SandboxStateListSchema.exactOptional().openapi({
        param: {
          name: 'state',
          in: 'query',
          explode: false,
          schema: { $ref: '#/components/schemas/SandboxStateList' },
        },
      }),
      order: z
        .enum(['asc', 'desc'])
        .default('desc')
        .openapi({
          param: {
            name: 'order',
            in: 'query',
            schema: { type: 'string', enum: ['asc', 'desc'], default: 'desc' },
          },
        }),
      startedAfter: z.iso.datetime({ offset: true })
        .exactOptional()
        .openapi({
          param: {
            name: 'startedAfter',
            in: 'query',
            schema: { type: 'string', format: 'date-time' },
          },
        }),
      template: z
        .string()
        .min(1)
        .max(512)
        .exactOptional()
        .openapi({
          param: {
            name: 'template',
            in: 'query',
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
      parentSandboxID: z
        .string()
        .min(1)
        .max(512)
        .exactOptional()
        .openapi({
          param: {
            name: 'parentSandboxID',
            in: 'query',
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
      reason: EndReasonListSchema.exactOptional().openapi({
        param: {
          name: 'reason',
          in: 'query',
          explode: false,
          schema: { $ref: '#/components/schemas/EndReasonList' },
        },
      }),
      search: z
        .string()
        .min(1)
        .max(512)
        .exactOptional()
        .openapi({
          param: {
            name: 'search',
            in: 'query',
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
      nextToken: NextTokenParamsSchema,
      limit: LimitParamsSchema,
    }),
  },
  responses: {
    200: {
      description: '',
      headers: z.object({ 'X-Next-Token': NextTokenHeaderSchema }),
      content: { 'application/json': { schema: z.array(ListedSandboxSchema) } },
    },
  },
  middleware: checkUrl,
})

export const createSandboxV2Route = createRoute({
  method: 'post',
  path: '/v2/sandboxes',
  tags: ['sandboxes'],
  summary: 'Create a sandbox',
  operationId: 'createSandboxV2',
  request: {
    headers: z.object({ 'Idempotency-Key': IdempotencyKeyParamsSchema }),
    body: { content: { 'application/json': { schema: NewSandboxV2Schema } }, required: true },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: SandboxSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const listSandboxesRoute = createRoute({
  method: 'get',
  path: '/sandboxes',
  tags: ['sandboxes'],
  summary: 'List running sandboxes (older clients)',
  operationId: 'listSandboxes',
  request: { query: z.object({ metadata: MetadataFilterParamsSchema }) },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: z.array(ListedSandboxSchema) } },
    },
  },
  middleware: checkUrl,
})

export const createSandboxRoute = createRoute({
  method: 'post',
  path: '/sandboxes',
  tags: ['sandboxes'],
  summary: 'Create a sandbox (older clients)',
  operationId: 'createSandbox',
  request: {
    headers: z.object({ 'Idempotency-Key': IdempotencyKeyParamsSchema }),
    body: { content: { 'application/json': { schema: NewSandboxSchema } }, required: true },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: SandboxSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const createColdSandboxRoute = createRoute({
  method: 'post',
  path: '/sandboxes-cold',
  tags: ['sandboxes'],
  summary: 'Create a sandbox from an OCI image',
  operationId: 'createColdSandbox',
  request: {
    headers: z.object({ 'Idempotency-Key': IdempotencyKeyParamsSchema }),
    body: { content: { 'application/json': { schema: NewColdSandboxSchema } }, required: true },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: SandboxSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const listSandboxMetricsRoute = createRoute({
  method: 'get',
  path: '/sandboxes/metrics',
  tags: ['sandboxes'],
  summary: 'Read the latest usage of several sandboxes',
  operationId: 'listSandboxMetrics',
  request: {
    query: z.object({
      sandbox_ids: SandboxIdListSchema.openapi({
        param: {
          name: 'sandbox_ids',
          in: 'query',
          required: true,
          explode: false,
          schema: { $ref: '#/components/schemas/SandboxIdList' },
        },
      }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: SandboxesWithMetricsSchema } },
    },
  },
  middleware: checkUrl,
})

export const getSandboxRoute = createRoute({
  method: 'get',
  path: '/sandboxes/{sandboxID}',
  tags: ['sandboxes'],
  summary: 'Describe a sandbox',
  operationId: 'getSandbox',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    query: z.object({
      includeEnded: z
        .stringbool()
        .exactOptional()
        .openapi({ param: { name: 'includeEnded', in: 'query', schema: { type: 'boolean' } } }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: SandboxDetailSchema } } },
  },
  middleware: checkUrl,
})

export const killSandboxRoute = createRoute({
  method: 'delete',
  path: '/sandboxes/{sandboxID}',
  tags: ['sandboxes'],
  summary: 'Kill a sandbox, running or paused',
  operationId: 'killSandbox',
  request: { params: z.object({ sandboxID: SandboxIDParamsSchema }) },
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const connectSandboxV2Route = createRoute({
  method: 'post',
  path: '/v2/sandboxes/{sandboxID}/connect',
  tags: ['sandboxes'],
  summary: "Get a sandbox's tokens, resuming it if it is paused",
  operationId: 'connectSandboxV2',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: { content: { 'application/json': { schema: ConnectSandboxV2Schema } }, required: true },
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: SandboxSchema } } },
    201: { description: '', content: { 'application/json': { schema: SandboxSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const connectSandboxRoute = createRoute({
  method: 'post',
  path: '/sandboxes/{sandboxID}/connect',
  tags: ['sandboxes'],
  summary: 'Connect to a sandbox (older clients)',
  operationId: 'connectSandbox',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: { content: { 'application/json': { schema: ConnectSandboxSchema } }, required: true },
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: SandboxSchema } } },
    201: { description: '', content: { 'application/json': { schema: SandboxSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const setSandboxTimeoutRoute = createRoute({
  method: 'post',
  path: '/sandboxes/{sandboxID}/timeout',
  tags: ['sandboxes'],
  summary: 'Set the deadline, earlier or later',
  operationId: 'setSandboxTimeout',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: SandboxTimeoutRequestSchema } },
      required: true,
    },
  },
  responses: { 204: { description: '' } },
  middleware: checkUrlAndJson,
})

export const refreshSandboxRoute = createRoute({
  method: 'post',
  path: '/sandboxes/{sandboxID}/refreshes',
  tags: ['sandboxes'],
  summary: 'Keep a sandbox alive a little longer',
  operationId: 'refreshSandbox',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: SandboxRefreshRequestSchema } },
      required: true,
    },
  },
  responses: { 204: { description: '' } },
  middleware: checkUrlAndJson,
})

export const setPausedRetentionRoute = createRoute({
  method: 'put',
  path: '/sandboxes/{sandboxID}/paused-retention',
  tags: ['sandboxes'],
  summary: 'Set how long a sandbox is kept while paused',
  operationId: 'setPausedRetention',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: PausedRetentionRequestSchema } },
      required: true,
    },
  },
  responses: { 204: { description: '' } },
  middleware: checkUrlAndJson,
})

export const resizeSandboxRoute = createRoute({
  method: 'patch',
  path: '/sandboxes/{sandboxID}/size',
  tags: ['sandboxes'],
  summary: 'Resize a running sandbox',
  operationId: 'resizeSandbox',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: { content: { 'application/json': { schema: SandboxSizeSchema } }, required: true },
  },
  responses: { 204: { description: '' } },
  middleware: checkUrlAndJson,
})

export const patchSandboxMetadataRoute = createRoute({
  method: 'patch',
  path: '/sandboxes/{sandboxID}/metadata',
  tags: ['sandboxes'],
  summary: "Edit a sandbox's metadata",
  operationId: 'patchSandboxMetadata',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: { content: { 'application/json': { schema: MetadataPatchSchema } }, required: true },
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: SandboxMetadataSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const getSandboxFamilyRoute = createRoute({
  method: 'get',
  path: '/sandboxes/{sandboxID}/family',
  tags: ['snapshots'],
  summary: 'Read the whole tree that a sandbox is part of',
  operationId: 'getSandboxFamily',
  request: { params: z.object({ sandboxID: SandboxIDParamsSchema }) },
  responses: {
    200: { description: '', content: { 'application/json': { schema: FamilySchema } } },
  },
  middleware: checkUrl,
})

export const updateSandboxNetworkRoute = createRoute({
  method: 'put',
  path: '/sandboxes/{sandboxID}/network',
  tags: ['sandboxes'],
  summary: 'Replace the outbound network policy',
  operationId: 'updateSandboxNetwork',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: SandboxNetworkUpdateConfigSchema } },
      required: true,
    },
  },
  responses: { 204: { description: '' } },
  middleware: checkUrlAndJson,
})

export const getExtensionParamsRoute = createRoute({
  method: 'get',
  path: '/sandboxes/{sandboxID}/custom-extension-params',
  tags: ['sandboxes'],
  summary: "Read what the operator's extension keeps for a sandbox",
  operationId: 'getExtensionParams',
  request: { params: z.object({ sandboxID: SandboxIDParamsSchema }) },
  responses: {
    200: { description: '', content: { 'application/json': { schema: ExtensionParamsSchema } } },
  },
  middleware: checkUrl,
})

export const patchExtensionParamsRoute = createRoute({
  method: 'patch',
  path: '/sandboxes/{sandboxID}/custom-extension-params',
  tags: ['sandboxes'],
  summary: "Ask the operator's extension to change it",
  operationId: 'patchExtensionParams',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: { content: { 'application/json': { schema: ExtensionParamsSchema } }, required: true },
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: ExtensionParamsSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const getSandboxMetricsRoute = createRoute({
  method: 'get',
  path: '/sandboxes/{sandboxID}/metrics',
  tags: ['sandboxes'],
  summary: "Read a sandbox's usage over time",
  operationId: 'getSandboxMetrics',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    query: z.object({
      includeEnded: z
        .stringbool()
        .exactOptional()
        .openapi({ param: { name: 'includeEnded', in: 'query', schema: { type: 'boolean' } } }),
      start: z.coerce
        .number()
        .pipe(z.int().min(0))
        .exactOptional()
        .openapi({
          param: { name: 'start', in: 'query', schema: { type: 'integer', minimum: 0 } },
        }),
      end: z.coerce
        .number()
        .pipe(z.int().min(0))
        .exactOptional()
        .openapi({ param: { name: 'end', in: 'query', schema: { type: 'integer', minimum: 0 } } }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: z.array(SandboxMetricSchema) } },
    },
  },
  middleware: checkUrl,
})

export const getSandboxLogsV2Route = createRoute({
  method: 'get',
  path: '/v2/sandboxes/{sandboxID}/logs',
  tags: ['sandboxes'],
  summary: "Read a sandbox's log",
  operationId: 'getSandboxLogsV2',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    query: z.object({
      cursor: z.coerce
        .number()
        .pipe(z.int().min(0))
        .exactOptional()
        .openapi({
          param: { name: 'cursor', in: 'query', schema: { type: 'integer', minimum: 0 } },
        }),
      limit: z.coerce
        .number()
        .pipe(z.int().min(0).max(1000))
        .default(1000)
        .openapi({
          param: {
            name: 'limit',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 1000, default: 1000 },
          },
        }),
      direction: z
        .enum(['forward', 'backward'])
        .exactOptional()
        .openapi({
          param: {
            name: 'direction',
            in: 'query',
            schema: { type: 'string', enum: ['forward', 'backward'] },
          },
        }),
      level: LogLevelSchema.exactOptional().openapi({
        param: { name: 'level', in: 'query', schema: { $ref: '#/components/schemas/LogLevel' } },
      }),
      search: z
        .string()
        .max(256)
        .exactOptional()
        .openapi({
          param: { name: 'search', in: 'query', schema: { type: 'string', maxLength: 256 } },
        }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: SandboxLogsV2ResponseSchema } },
    },
  },
  middleware: checkUrl,
})

export const getSandboxLogsRoute = createRoute({
  method: 'get',
  path: '/sandboxes/{sandboxID}/logs',
  tags: ['sandboxes'],
  summary: "Read a sandbox's log (older clients)",
  operationId: 'getSandboxLogs',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    query: z.object({
      start: z.coerce
        .number()
        .pipe(z.int().min(0))
        .exactOptional()
        .openapi({
          param: { name: 'start', in: 'query', schema: { type: 'integer', minimum: 0 } },
        }),
      limit: z.coerce
        .number()
        .pipe(z.int().min(0).max(1000))
        .default(1000)
        .openapi({
          param: {
            name: 'limit',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 1000, default: 1000 },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: SandboxLogsSchema } } },
  },
  middleware: checkUrl,
})

export const getSandboxEgressRoute = createRoute({
  method: 'get',
  path: '/sandboxes/{sandboxID}/egress',
  tags: ['sandboxes'],
  summary: 'List where a sandbox has tried to go',
  operationId: 'getSandboxEgress',
  request: { params: z.object({ sandboxID: SandboxIDParamsSchema }) },
  responses: {
    200: { description: '', content: { 'application/json': { schema: EgressRecordSchema } } },
  },
  middleware: checkUrl,
})

export const listSandboxTerminationsRoute = createRoute({
  method: 'get',
  path: '/terminations',
  tags: ['sandboxes'],
  summary: 'List the sandboxes that ended lately, and why',
  operationId: 'listSandboxTerminations',
  request: {
    query: z.object({
      idPrefix: z
        .string()
        .regex(/^[a-z0-9]{1,64}$/)
        .exactOptional()
        .openapi({
          param: {
            name: 'idPrefix',
            in: 'query',
            schema: { type: 'string', pattern: '^[a-z0-9]{1,64}$' },
          },
        }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: z.array(SandboxTerminationSchema) } },
    },
  },
  middleware: checkUrl,
})

export const getSandboxTerminationRoute = createRoute({
  method: 'get',
  path: '/sandboxes/{sandboxID}/termination',
  tags: ['sandboxes'],
  summary: 'Learn why a sandbox ended',
  operationId: 'getSandboxTermination',
  request: { params: z.object({ sandboxID: SandboxIDParamsSchema }) },
  responses: {
    200: { description: '', content: { 'application/json': { schema: SandboxTerminationSchema } } },
  },
  middleware: checkUrl,
})

export const pauseSandboxRoute = createRoute({
  method: 'post',
  path: '/sandboxes/{sandboxID}/pause',
  tags: ['snapshots'],
  summary: 'Pause a sandbox',
  operationId: 'pauseSandbox',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: SandboxPauseRequestSchema } },
      required: true,
    },
  },
  responses: { 204: { description: '' } },
  middleware: checkUrlAndJson,
})

export const resumeSandboxRoute = createRoute({
  method: 'post',
  path: '/sandboxes/{sandboxID}/resume',
  tags: ['snapshots'],
  summary: 'Resume a paused sandbox',
  operationId: 'resumeSandbox',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: { content: { 'application/json': { schema: ResumedSandboxSchema } }, required: true },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: SandboxSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const forkSandboxRoute = createRoute({
  method: 'post',
  path: '/sandboxes/{sandboxID}/fork',
  tags: ['snapshots'],
  summary: 'Fork a sandbox',
  operationId: 'forkSandbox',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: { content: { 'application/json': { schema: SandboxForkRequestSchema } }, required: true },
  },
  responses: {
    201: {
      description: '',
      content: { 'application/json': { schema: z.array(SandboxForkResultSchema) } },
    },
  },
  middleware: checkUrlAndJson,
})

export const createSnapshotRoute = createRoute({
  method: 'post',
  path: '/sandboxes/{sandboxID}/snapshots',
  tags: ['snapshots'],
  summary: 'Snapshot a sandbox',
  operationId: 'createSnapshot',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: SandboxSnapshotRequestSchema } },
      required: true,
    },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: SnapshotInfoSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const rollbackSandboxRoute = createRoute({
  method: 'post',
  path: '/sandboxes/{sandboxID}/rollback',
  tags: ['snapshots'],
  summary: 'Return a sandbox to a snapshot of itself or of an ancestor',
  operationId: 'rollbackSandbox',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: SandboxRollbackRequestSchema } },
      required: true,
    },
  },
  responses: { 204: { description: '' } },
  middleware: checkUrlAndJson,
})

export const listSnapshotsRoute = createRoute({
  method: 'get',
  path: '/snapshots',
  tags: ['snapshots'],
  summary: 'List snapshots',
  operationId: 'listSnapshots',
  request: {
    query: z.object({
      sandboxID: z
        .string()
        .min(1)
        .max(512)
        .exactOptional()
        .openapi({
          param: {
            name: 'sandboxID',
            in: 'query',
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
      name: z
        .string()
        .min(1)
        .max(512)
        .exactOptional()
        .openapi({
          param: {
            name: 'name',
            in: 'query',
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
      nextToken: NextTokenParamsSchema,
      limit: LimitParamsSchema,
    }),
  },
  responses: {
    200: {
      description: '',
      headers: z.object({ 'X-Next-Token': NextTokenHeaderSchema }),
      content: { 'application/json': { schema: z.array(SnapshotInfoSchema) } },
    },
  },
  middleware: checkUrl,
})

export const getSnapshotRoute = createRoute({
  method: 'get',
  path: '/snapshots/{snapshotID}',
  tags: ['snapshots'],
  summary: 'Describe a snapshot',
  operationId: 'getSnapshot',
  request: {
    params: z.object({
      snapshotID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'snapshotID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: SnapshotInfoSchema } } },
  },
  middleware: checkUrl,
})

export const listTemplatesV2Route = createRoute({
  method: 'get',
  path: '/v2/templates',
  tags: ['templates'],
  summary: 'List templates',
  operationId: 'listTemplatesV2',
  request: {
    query: z.object({
      teamID: z
        .string()
        .max(128)
        .exactOptional()
        .openapi({
          param: { name: 'teamID', in: 'query', schema: { type: 'string', maxLength: 128 } },
        }),
      nextToken: NextTokenParamsSchema,
      limit: LimitParamsSchema,
    }),
  },
  responses: {
    200: {
      description: '',
      headers: z.object({ 'X-Next-Token': NextTokenHeaderSchema }),
      content: { 'application/json': { schema: z.array(TemplateSchema) } },
    },
  },
  middleware: checkUrl,
})

export const listTemplatesRoute = createRoute({
  method: 'get',
  path: '/templates',
  tags: ['templates'],
  summary: 'List templates (older clients)',
  operationId: 'listTemplates',
  request: {
    query: z.object({
      teamID: z
        .string()
        .max(128)
        .exactOptional()
        .openapi({
          param: { name: 'teamID', in: 'query', schema: { type: 'string', maxLength: 128 } },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: z.array(TemplateSchema) } } },
  },
  middleware: checkUrl,
})

export const getTemplateAliasRoute = createRoute({
  method: 'get',
  path: '/templates/aliases/{alias}',
  tags: ['templates'],
  summary: 'Find a template by name',
  operationId: 'getTemplateAlias',
  request: {
    params: z.object({
      alias: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'alias',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: TemplateAliasResponseSchema } },
    },
  },
  middleware: checkUrl,
})

export const assignTemplateTagsRoute = createRoute({
  method: 'post',
  path: '/templates/tags',
  tags: ['templates'],
  summary: 'Point tags at a build',
  operationId: 'assignTemplateTags',
  request: {
    body: {
      content: { 'application/json': { schema: AssignTemplateTagsRequestSchema } },
      required: true,
    },
  },
  responses: {
    201: {
      description: '',
      content: { 'application/json': { schema: AssignedTemplateTagsSchema } },
    },
  },
  middleware: checkUrlAndJson,
})

export const deleteTemplateTagsRoute = createRoute({
  method: 'delete',
  path: '/templates/tags',
  tags: ['templates'],
  summary: 'Remove tags',
  operationId: 'deleteTemplateTags',
  request: {
    body: {
      content: { 'application/json': { schema: DeleteTemplateTagsRequestSchema } },
      required: true,
    },
  },
  responses: { 204: { description: '' } },
  middleware: checkUrlAndJson,
})

export const getTemplateRoute = createRoute({
  method: 'get',
  path: '/templates/{templateID}',
  tags: ['templates'],
  summary: 'Describe a template and its builds',
  operationId: 'getTemplate',
  request: {
    params: z.object({ templateID: TemplateIDParamsSchema }),
    query: z.object({ nextToken: NextTokenParamsSchema, limit: LimitParamsSchema }),
  },
  responses: {
    200: {
      description: '',
      headers: z.object({ 'X-Next-Token': NextTokenHeaderSchema }),
      content: { 'application/json': { schema: TemplateWithBuildsSchema } },
    },
  },
  middleware: checkUrl,
})

export const deleteTemplateRoute = createRoute({
  method: 'delete',
  path: '/templates/{templateID}',
  tags: ['templates'],
  summary: 'Delete a template or a snapshot',
  operationId: 'deleteTemplate',
  request: { params: z.object({ templateID: TemplateIDParamsSchema }) },
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const updateTemplateRoute = createRoute({
  method: 'patch',
  path: '/templates/{templateID}',
  tags: ['templates'],
  summary: 'Share a template or make it private (older clients)',
  operationId: 'updateTemplate',
  request: {
    params: z.object({ templateID: TemplateIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: TemplateUpdateRequestSchema } },
      required: true,
    },
  },
  responses: { 200: { description: '' } },
  middleware: checkUrlAndJson,
})

export const getTemplateV2Route = createRoute({
  method: 'get',
  path: '/v2/templates/{templateID}',
  tags: ['templates'],
  summary: 'Describe a template and its default build',
  operationId: 'getTemplateV2',
  request: { params: z.object({ templateID: TemplateIDParamsSchema }) },
  responses: {
    200: { description: '', content: { 'application/json': { schema: TemplateV2Schema } } },
  },
  middleware: checkUrl,
})

export const updateTemplateV2Route = createRoute({
  method: 'patch',
  path: '/v2/templates/{templateID}',
  tags: ['templates'],
  summary: 'Share a template or make it private',
  operationId: 'updateTemplateV2',
  request: {
    params: z.object({ templateID: TemplateIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: TemplateUpdateRequestSchema } },
      required: true,
    },
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: TemplateUpdateResponseSchema } },
    },
  },
  middleware: checkUrlAndJson,
})

export const listTemplateBuildsRoute = createRoute({
  method: 'get',
  path: '/templates/{templateID}/builds',
  tags: ['templates'],
  summary: "List a template's builds, newest first",
  operationId: 'listTemplateBuilds',
  request: {
    params: z.object({ templateID: TemplateIDParamsSchema }),
    query: z.object({
      statuses: TemplateBuildStatusListSchema.exactOptional().openapi({
        param: {
          name: 'statuses',
          in: 'query',
          explode: false,
          schema: { $ref: '#/components/schemas/TemplateBuildStatusList' },
        },
      }),
      tags: TagFilterSchema.exactOptional().openapi({
        param: {
          name: 'tags',
          in: 'query',
          explode: false,
          schema: { $ref: '#/components/schemas/TagFilter' },
        },
      }),
      nextToken: NextTokenParamsSchema,
      limit: LimitParamsSchema,
    }),
  },
  responses: {
    200: {
      description: '',
      headers: z.object({ 'X-Next-Token': NextTokenHeaderSchema }),
      content: { 'application/json': { schema: z.array(TemplateBuildWithTagsSchema) } },
    },
  },
  middleware: checkUrl,
})

export const listTemplateTagsRoute = createRoute({
  method: 'get',
  path: '/templates/{templateID}/tags',
  tags: ['templates'],
  summary: "List a template's tags",
  operationId: 'listTemplateTags',
  request: { params: z.object({ templateID: TemplateIDParamsSchema }) },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: z.array(TemplateTagSchema) } },
    },
  },
  middleware: checkUrl,
})

export const pushTemplateRoute = createRoute({
  method: 'post',
  path: '/templates/{templateID}/push',
  tags: ['templates'],
  summary: "Publish a template's disk as an overlaybd image",
  operationId: 'pushTemplate',
  request: {
    params: z.object({ templateID: TemplateIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: TemplatePushRequestSchema } },
      required: true,
    },
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: PushedTemplateSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const requestTemplateBuildRoute = createRoute({
  method: 'post',
  path: '/v3/templates',
  tags: ['builds'],
  summary: 'Request a build',
  operationId: 'requestTemplateBuild',
  request: {
    body: {
      content: { 'application/json': { schema: TemplateBuildRequestV3Schema } },
      required: true,
    },
  },
  responses: {
    202: {
      description: '',
      content: { 'application/json': { schema: TemplateRequestResponseV3Schema } },
    },
  },
  middleware: checkUrlAndJson,
})

export const getTemplateFileUploadRoute = createRoute({
  method: 'get',
  path: '/templates/{templateID}/files/{hash}',
  tags: ['builds'],
  summary: 'Ask where to upload the files of a COPY step',
  operationId: 'getTemplateFileUpload',
  request: {
    params: z.object({
      templateID: TemplateIDParamsSchema,
      hash: z
        .string()
        .regex(/^[A-Za-z0-9_-]{1,128}$/)
        .openapi({
          param: {
            name: 'hash',
            in: 'path',
            required: true,
            schema: { type: 'string', pattern: '^[A-Za-z0-9_-]{1,128}$' },
          },
        }),
    }),
  },
  responses: {
    201: {
      description: '',
      content: { 'application/json': { schema: TemplateBuildFileUploadSchema } },
    },
  },
  middleware: checkUrl,
})

export const uploadTemplateFilesRoute = createRoute({
  method: 'put',
  path: '/templates/{templateID}/files/{hash}',
  tags: ['builds'],
  summary: 'Upload the files of a COPY step',
  operationId: 'uploadTemplateFiles',
  request: {
    params: z.object({
      templateID: TemplateIDParamsSchema,
      hash: z
        .string()
        .regex(/^[A-Za-z0-9_-]{1,128}$/)
        .openapi({
          param: {
            name: 'hash',
            in: 'path',
            required: true,
            schema: { type: 'string', pattern: '^[A-Za-z0-9_-]{1,128}$' },
          },
        }),
    }),
    query: z.object({
      token: z
        .string()
        .max(1024)
        .openapi({
          param: {
            name: 'token',
            in: 'query',
            required: true,
            schema: { type: 'string', maxLength: 1024 },
          },
        }),
    }),
    body: { content: { 'application/octet-stream': { schema: z.file() } }, required: true },
  },
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const startTemplateBuildRoute = createRoute({
  method: 'post',
  path: '/v2/templates/{templateID}/builds/{buildID}',
  tags: ['builds'],
  summary: 'Start a build',
  operationId: 'startTemplateBuild',
  request: {
    params: z.object({ templateID: TemplateIDParamsSchema, buildID: BuildIDParamsSchema }),
    body: {
      content: { 'application/json': { schema: TemplateBuildStartV2Schema } },
      required: true,
    },
  },
  responses: { 202: { description: '' } },
  middleware: checkUrlAndJson,
})

export const getTemplateBuildStatusRoute = createRoute({
  method: 'get',
  path: '/templates/{templateID}/builds/{buildID}/status',
  tags: ['builds'],
  summary: 'Poll a build',
  operationId: 'getTemplateBuildStatus',
  request: {
    params: z.object({ templateID: TemplateIDParamsSchema, buildID: BuildIDParamsSchema }),
    query: z.object({
      logsOffset: z.coerce
        .number()
        .pipe(z.int().min(0).max(2147483647))
        .default(0)
        .openapi({
          param: {
            name: 'logsOffset',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 2147483647, default: 0 },
          },
        }),
      limit: z.coerce
        .number()
        .pipe(z.int().min(0).max(100))
        .default(100)
        .openapi({
          param: {
            name: 'limit',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 100, default: 100 },
          },
        }),
      level: LogLevelSchema.exactOptional().openapi({
        param: { name: 'level', in: 'query', schema: { $ref: '#/components/schemas/LogLevel' } },
      }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: TemplateBuildInfoSchema } } },
  },
  middleware: checkUrl,
})

export const getTemplateBuildLogsRoute = createRoute({
  method: 'get',
  path: '/templates/{templateID}/builds/{buildID}/logs',
  tags: ['builds'],
  summary: "Read a build's log",
  operationId: 'getTemplateBuildLogs',
  request: {
    params: z.object({ templateID: TemplateIDParamsSchema, buildID: BuildIDParamsSchema }),
    query: z.object({
      cursor: z.coerce
        .number()
        .pipe(z.int().min(0))
        .exactOptional()
        .openapi({
          param: { name: 'cursor', in: 'query', schema: { type: 'integer', minimum: 0 } },
        }),
      limit: z.coerce
        .number()
        .pipe(z.int().min(0).max(100))
        .default(100)
        .openapi({
          param: {
            name: 'limit',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 100, default: 100 },
          },
        }),
      direction: z
        .enum(['forward', 'backward'])
        .exactOptional()
        .openapi({
          param: {
            name: 'direction',
            in: 'query',
            schema: { type: 'string', enum: ['forward', 'backward'] },
          },
        }),
      level: LogLevelSchema.exactOptional().openapi({
        param: { name: 'level', in: 'query', schema: { $ref: '#/components/schemas/LogLevel' } },
      }),
      source: z
        .enum(['temporary', 'persistent'])
        .exactOptional()
        .openapi({
          param: {
            name: 'source',
            in: 'query',
            schema: { type: 'string', enum: ['temporary', 'persistent'] },
          },
        }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: TemplateBuildLogsResponseSchema } },
    },
  },
  middleware: checkUrl,
})

export const listNodesRoute = createRoute({
  method: 'get',
  path: '/nodes',
  tags: ['operations'],
  summary: "List the cluster's nodes",
  operationId: 'listNodes',
  responses: {
    200: { description: '', content: { 'application/json': { schema: z.array(NodeSchema) } } },
  },
  middleware: checkUrl,
})

export const getNodeRoute = createRoute({
  method: 'get',
  path: '/nodes/{nodeID}',
  tags: ['operations'],
  summary: 'Describe a node',
  operationId: 'getNode',
  request: { params: z.object({ nodeID: NodeIDParamsSchema }) },
  responses: { 200: { description: '', content: { 'application/json': { schema: NodeSchema } } } },
  middleware: checkUrl,
})

export const checkNodeRoute = createRoute({
  method: 'post',
  path: '/nodes/{nodeID}/check',
  tags: ['operations'],
  summary: 'Read all that a node stores, and name what is damaged',
  operationId: 'checkNode',
  request: { params: z.object({ nodeID: NodeIDParamsSchema }) },
  responses: {
    200: { description: '', content: { 'application/json': { schema: CheckReportSchema } } },
  },
  middleware: checkUrl,
})

export const drainNodeRoute = createRoute({
  method: 'post',
  path: '/nodes/{nodeID}/drain',
  tags: ['operations'],
  summary: 'Move every sandbox off a node',
  operationId: 'drainNode',
  request: { params: z.object({ nodeID: NodeIDParamsSchema }) },
  responses: {
    200: { description: '', content: { 'application/json': { schema: DrainResultSchema } } },
  },
  middleware: checkUrl,
})

export const undrainNodeRoute = createRoute({
  method: 'delete',
  path: '/nodes/{nodeID}/drain',
  tags: ['operations'],
  summary: 'Let a drained node take sandboxes again',
  operationId: 'undrainNode',
  request: { params: z.object({ nodeID: NodeIDParamsSchema }) },
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const listApiKeysRoute = createRoute({
  method: 'get',
  path: '/api-keys',
  tags: ['operations'],
  summary: 'List API keys',
  operationId: 'listApiKeys',
  responses: {
    200: { description: '', content: { 'application/json': { schema: z.array(ApiKeySchema) } } },
  },
  middleware: checkUrl,
})

export const createApiKeyRoute = createRoute({
  method: 'post',
  path: '/api-keys',
  tags: ['operations'],
  summary: 'Create an API key',
  operationId: 'createApiKey',
  request: {
    body: { content: { 'application/json': { schema: NewApiKeySchema } }, required: true },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: CreatedApiKeySchema } } },
  },
  middleware: checkUrlAndJson,
})

export const deleteApiKeyRoute = createRoute({
  method: 'delete',
  path: '/api-keys/{apiKeyID}',
  tags: ['operations'],
  summary: 'Revoke an API key',
  operationId: 'deleteApiKey',
  request: {
    params: z.object({
      apiKeyID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'apiKeyID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
  },
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const collectGarbageRoute = createRoute({
  method: 'post',
  path: '/gc',
  tags: ['operations'],
  summary: 'Remove the layers that nothing refers to',
  operationId: 'collectGarbage',
  responses: {
    200: { description: '', content: { 'application/json': { schema: GarbageCollectionSchema } } },
  },
  middleware: checkUrl,
})

export const getMetricsRoute = createRoute({
  method: 'get',
  path: '/metrics',
  tags: ['operations'],
  summary: "Read this node's Prometheus metrics",
  operationId: 'getMetrics',
  responses: { 200: { description: '', content: { 'text/plain': { schema: z.string() } } } },
  middleware: checkUrl,
})

export const listVolumesRoute = createRoute({
  method: 'get',
  path: '/volumes',
  tags: ['volumes'],
  summary: 'List volumes',
  operationId: 'listVolumes',
  request: {
    query: z.object({
      nextToken: NextTokenParamsSchema,
      limit: z.coerce
        .number()
        .pipe(z.int().min(1).max(1000))
        .exactOptional()
        .openapi({
          param: {
            name: 'limit',
            in: 'query',
            schema: { type: 'integer', minimum: 1, maximum: 1000 },
          },
        }),
    }),
  },
  responses: {
    200: {
      description: '',
      headers: z.object({ 'X-Next-Token': NextTokenHeaderSchema }),
      content: { 'application/json': { schema: z.array(VolumeSchema) } },
    },
  },
  middleware: checkUrl,
})

export const createVolumeRoute = createRoute({
  method: 'post',
  path: '/volumes',
  tags: ['volumes'],
  summary: 'Create a volume',
  operationId: 'createVolume',
  request: {
    body: { content: { 'application/json': { schema: NewVolumeSchema } }, required: true },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: VolumeAndTokenSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const getVolumeRoute = createRoute({
  method: 'get',
  path: '/volumes/{volumeID}',
  tags: ['volumes'],
  summary: 'Describe a volume, with a new token',
  operationId: 'getVolume',
  request: {
    params: z.object({
      volumeID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'volumeID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: VolumeAndTokenSchema } } },
  },
  middleware: checkUrl,
})

export const deleteVolumeRoute = createRoute({
  method: 'delete',
  path: '/volumes/{volumeID}',
  tags: ['volumes'],
  summary: 'Delete a volume',
  operationId: 'deleteVolume',
  request: {
    params: z.object({
      volumeID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'volumeID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
  },
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const getVolumePathRoute = createRoute({
  method: 'get',
  path: '/volumecontent/{volumeID}/path',
  tags: ['volumes'],
  summary: 'Describe a file, a directory or a link',
  operationId: 'getVolumePath',
  request: {
    params: z.object({
      volumeID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'volumeID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    query: z.object({
      path: z
        .string()
        .min(1)
        .max(3072)
        .openapi({
          param: {
            name: 'path',
            in: 'query',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 3072 },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: VolumeEntrySchema } } },
  },
  middleware: checkUrl,
})

export const deleteVolumePathRoute = createRoute({
  method: 'delete',
  path: '/volumecontent/{volumeID}/path',
  tags: ['volumes'],
  summary: 'Remove a path, with all below it',
  operationId: 'deleteVolumePath',
  request: {
    params: z.object({
      volumeID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'volumeID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    query: z.object({
      path: z
        .string()
        .min(1)
        .max(3072)
        .openapi({
          param: {
            name: 'path',
            in: 'query',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 3072 },
          },
        }),
    }),
  },
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const updateVolumePathRoute = createRoute({
  method: 'patch',
  path: '/volumecontent/{volumeID}/path',
  tags: ['volumes'],
  summary: 'Change an owner or a mode',
  operationId: 'updateVolumePath',
  request: {
    params: z.object({
      volumeID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'volumeID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    query: z.object({
      path: z
        .string()
        .min(1)
        .max(3072)
        .openapi({
          param: {
            name: 'path',
            in: 'query',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 3072 },
          },
        }),
    }),
    body: { content: { 'application/json': { schema: VolumeOwnershipSchema } }, required: true },
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: VolumeEntrySchema } } },
  },
  middleware: checkUrlAndJson,
})

export const listVolumeDirectoryRoute = createRoute({
  method: 'get',
  path: '/volumecontent/{volumeID}/dir',
  tags: ['volumes'],
  summary: 'List a directory',
  operationId: 'listVolumeDirectory',
  request: {
    params: z.object({
      volumeID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'volumeID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    query: z.object({
      path: z
        .string()
        .min(1)
        .max(3072)
        .openapi({
          param: {
            name: 'path',
            in: 'query',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 3072 },
          },
        }),
      depth: z.coerce
        .number()
        .pipe(z.int().min(0).max(10))
        .default(1)
        .openapi({
          param: {
            name: 'depth',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 10, default: 1 },
          },
        }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: z.array(VolumeEntrySchema) } },
    },
  },
  middleware: checkUrl,
})

export const makeVolumeDirectoryRoute = createRoute({
  method: 'post',
  path: '/volumecontent/{volumeID}/dir',
  tags: ['volumes'],
  summary: 'Make a directory',
  operationId: 'makeVolumeDirectory',
  request: {
    params: z.object({
      volumeID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'volumeID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    query: z.object({
      path: z
        .string()
        .min(1)
        .max(3072)
        .openapi({
          param: {
            name: 'path',
            in: 'query',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 3072 },
          },
        }),
      uid: z.coerce
        .number()
        .pipe(z.int().min(0).max(4294967294))
        .exactOptional()
        .openapi({
          param: {
            name: 'uid',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 4294967294 },
          },
        }),
      gid: z.coerce
        .number()
        .pipe(z.int().min(0).max(4294967294))
        .exactOptional()
        .openapi({
          param: {
            name: 'gid',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 4294967294 },
          },
        }),
      mode: z.coerce
        .number()
        .pipe(z.int().min(0).max(65535))
        .exactOptional()
        .openapi({
          param: {
            name: 'mode',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 65535 },
          },
        }),
      force: z
        .stringbool()
        .exactOptional()
        .openapi({ param: { name: 'force', in: 'query', schema: { type: 'boolean' } } }),
    }),
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: VolumeEntrySchema } } },
  },
  middleware: checkUrl,
})

export const readVolumeFileRoute = createRoute({
  method: 'get',
  path: '/volumecontent/{volumeID}/file',
  tags: ['volumes'],
  summary: 'Download a file',
  operationId: 'readVolumeFile',
  request: {
    params: z.object({
      volumeID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'volumeID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    query: z.object({
      path: z
        .string()
        .min(1)
        .max(3072)
        .openapi({
          param: {
            name: 'path',
            in: 'query',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 3072 },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/octet-stream': { schema: z.file() } } },
  },
  middleware: checkUrl,
})

export const writeVolumeFileRoute = createRoute({
  method: 'put',
  path: '/volumecontent/{volumeID}/file',
  tags: ['volumes'],
  summary: 'Upload a file',
  operationId: 'writeVolumeFile',
  request: {
    params: z.object({
      volumeID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'volumeID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    query: z.object({
      path: z
        .string()
        .min(1)
        .max(3072)
        .openapi({
          param: {
            name: 'path',
            in: 'query',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 3072 },
          },
        }),
      uid: z.coerce
        .number()
        .pipe(z.int().min(0).max(4294967294))
        .exactOptional()
        .openapi({
          param: {
            name: 'uid',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 4294967294 },
          },
        }),
      gid: z.coerce
        .number()
        .pipe(z.int().min(0).max(4294967294))
        .exactOptional()
        .openapi({
          param: {
            name: 'gid',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 4294967294 },
          },
        }),
      mode: z.coerce
        .number()
        .pipe(z.int().min(0).max(65535))
        .exactOptional()
        .openapi({
          param: {
            name: 'mode',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 65535 },
          },
        }),
      force: z
        .stringbool()
        .exactOptional()
        .openapi({ param: { name: 'force', in: 'query', schema: { type: 'boolean' } } }),
    }),
    body: { content: { 'application/octet-stream': { schema: z.file() } }, required: true },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: VolumeEntrySchema } } },
  },
  middleware: checkUrl,
})

export const listSecretsRoute = createRoute({
  method: 'get',
  path: '/secrets',
  tags: ['secrets'],
  summary: 'List secrets',
  operationId: 'listSecrets',
  request: {
    query: z.object({
      nextToken: NextTokenParamsSchema,
      limit: LimitParamsSchema,
      includePlaceholder: z
        .enum(['true', 'false'])
        .default('true')
        .openapi({
          param: {
            name: 'includePlaceholder',
            in: 'query',
            schema: { type: 'string', enum: ['true', 'false'], default: 'true' },
          },
        }),
    }),
  },
  responses: {
    200: {
      description: '',
      headers: z.object({ 'X-Next-Token': NextTokenHeaderSchema }),
      content: { 'application/json': { schema: z.array(SecretSchema) } },
    },
  },
  middleware: checkUrl,
})

export const createSecretRoute = createRoute({
  method: 'post',
  path: '/secrets',
  tags: ['secrets'],
  summary: 'Create a secret',
  operationId: 'createSecret',
  request: {
    headers: z.object({ 'Idempotency-Key': IdempotencyKeyParamsSchema }),
    body: { content: { 'application/json': { schema: NewSecretSchema } }, required: true },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: SecretSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const getSecretRoute = createRoute({
  method: 'get',
  path: '/secrets/{secretID}',
  tags: ['secrets'],
  summary: 'Describe a secret',
  operationId: 'getSecret',
  request: {
    params: z.object({
      secretID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'secretID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    query: z.object({
      includePlaceholder: z
        .enum(['true', 'false'])
        .default('true')
        .openapi({
          param: {
            name: 'includePlaceholder',
            in: 'query',
            schema: { type: 'string', enum: ['true', 'false'], default: 'true' },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: SecretSchema } } },
  },
  middleware: checkUrl,
})

export const updateSecretRoute = createRoute({
  method: 'post',
  path: '/secrets/{secretID}',
  tags: ['secrets'],
  summary: 'Give a secret a new value',
  operationId: 'updateSecret',
  request: {
    params: z.object({
      secretID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'secretID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    body: { content: { 'application/json': { schema: SecretUpdateSchema } }, required: true },
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: SecretSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const deleteSecretRoute = createRoute({
  method: 'delete',
  path: '/secrets/{secretID}',
  tags: ['secrets'],
  summary: 'Delete a secret',
  operationId: 'deleteSecret',
  request: {
    params: z.object({
      secretID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'secretID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
  },
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const rotateSecretKeyRoute = createRoute({
  method: 'post',
  path: '/secret-keys/rotation',
  tags: ['operations'],
  summary: 'Encrypt all secrets under a new key',
  operationId: 'rotateSecretKey',
  responses: {
    200: {
      description: '',
      content: {
        'application/json': {
          schema: z.object({ reencrypted: z.int() }).openapi({ required: ['reencrypted'] }),
        },
      },
    },
  },
  middleware: checkUrl,
})

export const streamEventsRoute = createRoute({
  method: 'get',
  path: '/events/stream',
  tags: ['events'],
  summary: 'Follow events as they happen',
  operationId: 'streamEvents',
  request: {
    query: z.object({
      after: z.coerce
        .number()
        .pipe(z.int().min(0))
        .exactOptional()
        .openapi({
          param: { name: 'after', in: 'query', schema: { type: 'integer', minimum: 0 } },
        }),
      sandboxID: z
        .string()
        .min(1)
        .max(512)
        .exactOptional()
        .openapi({
          param: {
            name: 'sandboxID',
            in: 'query',
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
  },
  responses: { 200: { description: '', content: { 'text/event-stream': { schema: z.string() } } } },
  middleware: checkUrl,
})

export const listAdminEventsRoute = createRoute({
  method: 'get',
  path: '/events/admin',
  tags: ['events'],
  summary: 'List what admin keys have done',
  operationId: 'listAdminEvents',
  request: {
    query: z.object({
      offset: z.coerce
        .number()
        .pipe(z.int().min(0).max(1000000))
        .default(0)
        .openapi({
          param: {
            name: 'offset',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 1000000, default: 0 },
          },
        }),
      limit: z.coerce
        .number()
        .pipe(z.int().min(1).max(100))
        .default(10)
        .openapi({
          param: {
            name: 'limit',
            in: 'query',
            schema: { type: 'integer', minimum: 1, maximum: 100, default: 10 },
          },
        }),
      orderAsc: z
        .stringbool()
        .exactOptional()
        .openapi({ param: { name: 'orderAsc', in: 'query', schema: { type: 'boolean' } } }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: z.array(AdminEventSchema) } },
    },
  },
  middleware: checkUrl,
})

export const listEventsRoute = createRoute({
  method: 'get',
  path: '/events/sandboxes',
  tags: ['events'],
  summary: "List the team's events",
  operationId: 'listEvents',
  request: {
    query: z.object({
      offset: z.coerce
        .number()
        .pipe(z.int().min(0).max(1000000))
        .default(0)
        .openapi({
          param: {
            name: 'offset',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 1000000, default: 0 },
          },
        }),
      limit: z.coerce
        .number()
        .pipe(z.int().min(1).max(100))
        .default(10)
        .openapi({
          param: {
            name: 'limit',
            in: 'query',
            schema: { type: 'integer', minimum: 1, maximum: 100, default: 10 },
          },
        }),
      orderAsc: z
        .stringbool()
        .exactOptional()
        .openapi({ param: { name: 'orderAsc', in: 'query', schema: { type: 'boolean' } } }),
      types: EventTypeListSchema.exactOptional().openapi({
        param: {
          name: 'types',
          in: 'query',
          schema: { $ref: '#/components/schemas/EventTypeList' },
        },
      }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: z.array(SandboxEventSchema) } },
    },
  },
  middleware: checkUrl,
})

export const listSandboxEventsRoute = createRoute({
  method: 'get',
  path: '/events/sandboxes/{sandboxID}',
  tags: ['events'],
  summary: "List one sandbox's events",
  operationId: 'listSandboxEvents',
  request: {
    params: z.object({ sandboxID: SandboxIDParamsSchema }),
    query: z.object({
      offset: z.coerce
        .number()
        .pipe(z.int().min(0).max(1000000))
        .default(0)
        .openapi({
          param: {
            name: 'offset',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 1000000, default: 0 },
          },
        }),
      limit: z.coerce
        .number()
        .pipe(z.int().min(1).max(100))
        .default(10)
        .openapi({
          param: {
            name: 'limit',
            in: 'query',
            schema: { type: 'integer', minimum: 1, maximum: 100, default: 10 },
          },
        }),
      orderAsc: z
        .stringbool()
        .exactOptional()
        .openapi({ param: { name: 'orderAsc', in: 'query', schema: { type: 'boolean' } } }),
      types: EventTypeListSchema.exactOptional().openapi({
        param: {
          name: 'types',
          in: 'query',
          schema: { $ref: '#/components/schemas/EventTypeList' },
        },
      }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: z.array(SandboxEventSchema) } },
    },
  },
  middleware: checkUrl,
})

export const listWebhooksRoute = createRoute({
  method: 'get',
  path: '/events/webhooks',
  tags: ['events'],
  summary: 'List webhooks',
  operationId: 'listWebhooks',
  responses: {
    200: { description: '', content: { 'application/json': { schema: z.array(WebhookSchema) } } },
  },
  middleware: checkUrl,
})

export const createWebhookRoute = createRoute({
  method: 'post',
  path: '/events/webhooks',
  tags: ['events'],
  summary: 'Have events sent to a URL',
  operationId: 'createWebhook',
  request: {
    body: { content: { 'application/json': { schema: NewWebhookSchema } }, required: true },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: WebhookSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const getWebhookRoute = createRoute({
  method: 'get',
  path: '/events/webhooks/{webhookID}',
  tags: ['events'],
  summary: 'Describe a webhook',
  operationId: 'getWebhook',
  request: {
    params: z.object({
      webhookID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'webhookID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: WebhookSchema } } },
  },
  middleware: checkUrl,
})

export const deleteWebhookRoute = createRoute({
  method: 'delete',
  path: '/events/webhooks/{webhookID}',
  tags: ['events'],
  summary: 'Delete a webhook, with its deliveries',
  operationId: 'deleteWebhook',
  request: {
    params: z.object({
      webhookID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'webhookID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
  },
  responses: { 200: { description: '' } },
  middleware: checkUrl,
})

export const updateWebhookRoute = createRoute({
  method: 'patch',
  path: '/events/webhooks/{webhookID}',
  tags: ['events'],
  summary: 'Change a webhook',
  operationId: 'updateWebhook',
  request: {
    params: z.object({
      webhookID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'webhookID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    body: { content: { 'application/json': { schema: WebhookUpdateSchema } }, required: true },
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: WebhookSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const listWebhookDeliveriesRoute = createRoute({
  method: 'get',
  path: '/events/webhooks/{webhookID}/deliveries',
  tags: ['events'],
  summary: "List a webhook's attempts, by event",
  operationId: 'listWebhookDeliveries',
  request: {
    params: z.object({
      webhookID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'webhookID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    query: z.object({
      cursor: z
        .string()
        .max(512)
        .exactOptional()
        .openapi({
          param: { name: 'cursor', in: 'query', schema: { type: 'string', maxLength: 512 } },
        }),
      limit: z.coerce
        .number()
        .pipe(z.int().min(1).max(100))
        .default(25)
        .openapi({
          param: {
            name: 'limit',
            in: 'query',
            schema: { type: 'integer', minimum: 1, maximum: 100, default: 25 },
          },
        }),
      orderAsc: z
        .stringbool()
        .exactOptional()
        .openapi({ param: { name: 'orderAsc', in: 'query', schema: { type: 'boolean' } } }),
      start: z.iso.datetime({ offset: true })
        .exactOptional()
        .openapi({
          param: { name: 'start', in: 'query', schema: { type: 'string', format: 'date-time' } },
        }),
      end: z.iso.datetime({ offset: true })
        .exactOptional()
        .openapi({
          param: { name: 'end', in: 'query', schema: { type: 'string', format: 'date-time' } },
        }),
      deliveryStatus: DeliveryStatusListSchema.exactOptional().openapi({
        param: {
          name: 'deliveryStatus',
          in: 'query',
          explode: false,
          schema: { $ref: '#/components/schemas/DeliveryStatusList' },
        },
      }),
      eventType: EventTypeListSchema.exactOptional().openapi({
        param: {
          name: 'eventType',
          in: 'query',
          explode: false,
          schema: { $ref: '#/components/schemas/EventTypeList' },
        },
      }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: WebhookDeliveriesSchema } } },
  },
  middleware: checkUrl,
})

export const getWebhookStatsRoute = createRoute({
  method: 'get',
  path: '/events/webhooks/{webhookID}/stats',
  tags: ['events'],
  summary: "Count a webhook's attempts",
  operationId: 'getWebhookStats',
  request: {
    params: z.object({
      webhookID: z
        .string()
        .min(1)
        .max(512)
        .openapi({
          param: {
            name: 'webhookID',
            in: 'path',
            required: true,
            schema: { type: 'string', minLength: 1, maxLength: 512 },
          },
        }),
    }),
    query: z.object({
      start: z.iso.datetime({ offset: true })
        .exactOptional()
        .openapi({
          param: { name: 'start', in: 'query', schema: { type: 'string', format: 'date-time' } },
        }),
      end: z.iso.datetime({ offset: true })
        .exactOptional()
        .openapi({
          param: { name: 'end', in: 'query', schema: { type: 'string', format: 'date-time' } },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: WebhookStatsSchema } } },
  },
  middleware: checkUrl,
})

export const getOverviewRoute = createRoute({
  method: 'get',
  path: '/overview',
  tags: ['teams'],
  summary: "Learn whose key this is, and how that team's sandboxes are doing",
  operationId: 'getOverview',
  responses: {
    200: { description: '', content: { 'application/json': { schema: OverviewSchema } } },
  },
  middleware: checkUrl,
})

export const listTeamsRoute = createRoute({
  method: 'get',
  path: '/teams',
  tags: ['teams'],
  summary: 'List the teams that have a key, a quota or anything else',
  operationId: 'listTeams',
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: z.array(TeamSummarySchema) } },
    },
  },
  middleware: checkUrl,
})

export const getTeamRoute = createRoute({
  method: 'get',
  path: '/teams/{teamID}',
  tags: ['teams'],
  summary: "Read a team's quotas and use",
  operationId: 'getTeam',
  request: {
    params: z.object({
      teamID: z
        .string()
        .regex(/^[a-z0-9_-]{1,64}$/)
        .openapi({
          param: {
            name: 'teamID',
            in: 'path',
            required: true,
            schema: { type: 'string', pattern: '^[a-z0-9_-]{1,64}$' },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: TeamSummarySchema } } },
  },
  middleware: checkUrl,
})

export const deleteTeamRoute = createRoute({
  method: 'delete',
  path: '/teams/{teamID}',
  tags: ['teams'],
  summary: 'Delete a team, with all that it owns',
  operationId: 'deleteTeam',
  request: {
    params: z.object({
      teamID: z
        .string()
        .regex(/^[a-z0-9_-]{1,64}$/)
        .openapi({
          param: {
            name: 'teamID',
            in: 'path',
            required: true,
            schema: { type: 'string', pattern: '^[a-z0-9_-]{1,64}$' },
          },
        }),
    }),
  },
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const setTeamQuotasRoute = createRoute({
  method: 'put',
  path: '/teams/{teamID}/quotas',
  tags: ['teams'],
  summary: "Replace a team's quotas",
  operationId: 'setTeamQuotas',
  request: {
    params: z.object({
      teamID: z
        .string()
        .regex(/^[a-z0-9_-]{1,64}$/)
        .openapi({
          param: {
            name: 'teamID',
            in: 'path',
            required: true,
            schema: { type: 'string', pattern: '^[a-z0-9_-]{1,64}$' },
          },
        }),
    }),
    body: { content: { 'application/json': { schema: QuotasSchema } }, required: true },
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: TeamSummarySchema } } },
  },
  middleware: checkUrlAndJson,
})

export const getTeamUsageRoute = createRoute({
  method: 'get',
  path: '/teams/{teamID}/usage',
  tags: ['teams'],
  summary: "Add up what a team's sandboxes have used",
  operationId: 'getTeamUsage',
  request: {
    params: z.object({
      teamID: z
        .string()
        .regex(/^[a-z0-9_-]{1,64}$/)
        .openapi({
          param: {
            name: 'teamID',
            in: 'path',
            required: true,
            schema: { type: 'string', pattern: '^[a-z0-9_-]{1,64}$' },
          },
        }),
    }),
    query: z.object({
      start: z.coerce
        .number()
        .pipe(z.int().min(0).max(99999999999))
        .exactOptional()
        .openapi({
          param: {
            name: 'start',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 99999999999 },
          },
        }),
      end: z.coerce
        .number()
        .pipe(z.int().min(0).max(99999999999))
        .exactOptional()
        .openapi({
          param: {
            name: 'end',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 99999999999 },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: TeamUsageSchema } } },
  },
  middleware: checkUrl,
})

export const getTeamMetricsRoute = createRoute({
  method: 'get',
  path: '/teams/{teamID}/metrics',
  tags: ['teams'],
  summary: 'Read how many sandboxes a team ran and started over time',
  operationId: 'getTeamMetrics',
  request: {
    params: z.object({
      teamID: z
        .string()
        .regex(/^[a-z0-9_-]{1,64}$/)
        .openapi({
          param: {
            name: 'teamID',
            in: 'path',
            required: true,
            schema: { type: 'string', pattern: '^[a-z0-9_-]{1,64}$' },
          },
        }),
    }),
    query: z.object({
      start: z.coerce
        .number()
        .pipe(z.int().min(0).max(99999999999))
        .exactOptional()
        .openapi({
          param: {
            name: 'start',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 99999999999 },
          },
        }),
      end: z.coerce
        .number()
        .pipe(z.int().min(0).max(99999999999))
        .exactOptional()
        .openapi({
          param: {
            name: 'end',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 99999999999 },
          },
        }),
    }),
  },
  responses: {
    200: {
      description: '',
      content: { 'application/json': { schema: z.array(TeamMetricSchema) } },
    },
  },
  middleware: checkUrl,
})

export const getTeamMetricMaxRoute = createRoute({
  method: 'get',
  path: '/teams/{teamID}/metrics/max',
  tags: ['teams'],
  summary: 'Find the peak of one of those',
  operationId: 'getTeamMetricMax',
  request: {
    params: z.object({
      teamID: z
        .string()
        .regex(/^[a-z0-9_-]{1,64}$/)
        .openapi({
          param: {
            name: 'teamID',
            in: 'path',
            required: true,
            schema: { type: 'string', pattern: '^[a-z0-9_-]{1,64}$' },
          },
        }),
    }),
    query: z.object({
      start: z.coerce
        .number()
        .pipe(z.int().min(0).max(99999999999))
        .exactOptional()
        .openapi({
          param: {
            name: 'start',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 99999999999 },
          },
        }),
      end: z.coerce
        .number()
        .pipe(z.int().min(0).max(99999999999))
        .exactOptional()
        .openapi({
          param: {
            name: 'end',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 99999999999 },
          },
        }),
      metric: z
        .enum(['concurrent_sandboxes', 'sandbox_start_rate'])
        .openapi({
          param: {
            name: 'metric',
            in: 'query',
            required: true,
            schema: { type: 'string', enum: ['concurrent_sandboxes', 'sandbox_start_rate'] },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: TeamMetricMaxSchema } } },
  },
  middleware: checkUrl,
})

export const createSessionRoute = createRoute({
  method: 'post',
  path: '/sessions',
  tags: ['teams'],
  summary: 'Get a token that stands for this key',
  operationId: 'createSession',
  request: {
    body: { content: { 'application/json': { schema: NewSessionSchema } }, required: true },
  },
  responses: {
    201: { description: '', content: { 'application/json': { schema: SessionSchema } } },
  },
  middleware: checkUrlAndJson,
})

export const deleteSessionRoute = createRoute({
  method: 'delete',
  path: '/sessions',
  tags: ['teams'],
  summary: 'End the session that makes this call',
  operationId: 'deleteSession',
  responses: { 204: { description: '' } },
  middleware: checkUrl,
})

export const getStorageRoute = createRoute({
  method: 'get',
  path: '/storage',
  tags: ['operations'],
  summary: 'Learn what takes the disk',
  operationId: 'getStorage',
  responses: {
    200: { description: '', content: { 'application/json': { schema: StorageReportSchema } } },
  },
  middleware: checkUrl,
})

export const pruneBuildCacheRoute = createRoute({
  method: 'delete',
  path: '/build-cache',
  tags: ['operations'],
  summary: 'Empty the build cache',
  operationId: 'pruneBuildCache',
  request: {
    query: z.object({
      unusedSeconds: z.coerce
        .number()
        .pipe(z.int().min(0).max(315360000))
        .default(0)
        .openapi({
          param: {
            name: 'unusedSeconds',
            in: 'query',
            schema: { type: 'integer', minimum: 0, maximum: 315360000, default: 0 },
          },
        }),
    }),
  },
  responses: {
    200: { description: '', content: { 'application/json': { schema: GarbageCollectionSchema } } },
  },
  middleware: checkUrl,
})

export const getOpenIdConfigurationRoute = createRoute({
  method: 'get',
  path: '/.well-known/openid-configuration',
  tags: ['secrets'],
  summary: 'Learn where the keys of identity tokens are',
  operationId: 'getOpenIdConfiguration',
  responses: {
    200: { description: '', content: { 'application/json': { schema: z.looseObject({}) } } },
  },
  middleware: checkUrl,
})

export const getSigningKeysRoute = createRoute({
  method: 'get',
  path: '/.well-known/jwks.json',
  tags: ['secrets'],
  summary: 'Read the public keys of identity tokens',
  operationId: 'getSigningKeys',
  responses: {
    200: { description: '', content: { 'application/json': { schema: z.looseObject({}) } } },
  },
  middleware: checkUrl,
})
