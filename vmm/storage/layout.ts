/** A daemon's files in a server's `runDir`. They last as long as its guests can: until the host restarts. */
export function runFilesOf(runDir: string, daemonNumber = 0) {
  const dir = daemonNumber === 0 ? `${runDir}/storage` : `${runDir}/storage-${daemonNumber}`;
  const privateDir = `${dir}/private`;
  return {
    dir,
    mountPoint: `${dir}/files`,
    /** For root alone: it holds the names of the files, and the object store's secret. */
    privateDir,
    socket: `${privateDir}/socket`,
    settings: `${privateDir}/settings.json`,
    /** These four are also named in the script of a supervisor, which outlives upgrades: they never change. */
    launchScript: `${privateDir}/launch`,
    supervisorLock: `${privateDir}/keeper.lock`,
    mountedMarker: `${privateDir}/mounted`,
    failure: `${privateDir}/failure`,
    /** What one daemon leaves for the next. */
    stateDir: `${privateDir}/state`,
    recordsDir: `${privateDir}/state/owners`,
    tablesDir: `${privateDir}/state/tables`,
    spillsDir: `${privateDir}/state/spills`,
    requestsDir: `${privateDir}/state/requests`,
  };
}

export type RunFiles = ReturnType<typeof runFilesOf>;

/** The daemons share the writable directory. All but the first put their number before the names of their files. */
export function writableName(daemonNumber: number, name: string): string {
  return daemonNumber === 0 ? name : `${daemonNumber}-${name}`;
}

export function parseWritableName(fileName: string): { daemonNumber: number; name: string } {
  const [, number = 0, name] = /^(?:(\d+)-)?(.*)$/s.exec(fileName)!;
  return { daemonNumber: Number(number), name };
}
