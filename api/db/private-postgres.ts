import { existsSync } from "node:fs";
import type { Logger } from "pino";
import { messageOf } from "../../vmm/sys/errors.ts";
import { ifExists, namesIn, syncPath } from "../../vmm/sys/files.ts";
import { runPeriodically } from "../../vmm/sys/periodic.ts";
import { run } from "../../vmm/sys/run.ts";
import { runPromptly } from "../../vmm/sys/scheduling.ts";
import { PRIVATE_ROLE } from "./database.ts";

const INSTALL_ROOT = "/usr/lib/postgresql";
const SYSTEM_USER = "postgres";
/** A socket's path has at most 107 bytes. */
const MAX_DIR_BYTES = 107 - "/.s.PGSQL.5432".length;

export interface PrivatePostgres {
  socketDir: string;
  /** Leaves it running for the next server. */
  detach(): Promise<void>;
  stop(): Promise<void>;
}

/** Starts or adopts a real PostgreSQL in `dir`, reachable only through a socket there, and restarts it if it dies. */
export async function openPrivatePostgres(dir: string, log: Logger): Promise<PrivatePostgres> {
  if (new TextEncoder().encode(dir).length > MAX_DIR_BYTES) {
    throw new Error(`${dir} is too long for PostgreSQL's socket. Choose a shorter BROOD_DATA_DIR.`);
  }
  const bin = await programsFor(dir);
  const asPostgres = (program: string, ...args: string[]): Promise<string> =>
    run(["setpriv", "--reuid", SYSTEM_USER, "--regid", SYSTEM_USER, "--clear-groups", `${bin}/${program}`, ...args], {
      cwd: "/",
      env: { PGPORT: "5432", LC_ALL: "C" },
    });

  async function create(): Promise<void> {
    log.info("Creating the private PostgreSQL database");
    const draft = `${dir}.new`;
    await ifExists(Deno.remove(draft, { recursive: true }));
    await run(["install", "--directory", "--mode=700", `--owner=${SYSTEM_USER}`, `--group=${SYSTEM_USER}`, draft]);
    await asPostgres("initdb", "-D", draft, "-U", PRIVATE_ROLE, "-A", "trust", "-E", "UTF8", "--no-locale").catch(
      (cause) => {
        const remedy = `The user ${SYSTEM_USER} must be able to enter every directory above it.`;
        throw new Error(`Cannot create a database in ${dir}. ${remedy} ${messageOf(cause)}`);
      },
    );
    await Deno.rename(draft, dir);
    await syncPath(`${dir}/..`);
  }

  async function ensureRunning(): Promise<void> {
    if (await isRunning(dir)) return;
    // After a reboot the pid in these may be another program's, which PostgreSQL would take for itself.
    for (const name of ["postmaster.pid", ".s.PGSQL.5432.lock"]) await ifExists(Deno.remove(`${dir}/${name}`));
    const options = [
      // The socket is in the data directory, where the server runs.
      "listen_addresses=",
      "unix_socket_directories=.",
      // The small WAL fits in the disk's reserve.
      "max_wal_size=128MB",
      "shared_buffers=64MB",
      // No query here runs long enough to repay compiling it.
      "jit=off",
      "log_min_error_statement=panic",
    ].map((setting) => `-c ${setting}`).join(" ");
    await asPostgres("pg_ctl", "start", "-D", dir, "-l", `${dir}/log`, "-t", "300", "-o", options).catch(
      async (cause) => {
        const tail = (await ifExists(Deno.readTextFile(`${dir}/log`)))?.slice(-1000);
        throw new Error(`The private PostgreSQL did not start: ${tail ?? messageOf(cause)}`);
      },
    );
    runPromptly(await pidOf(dir));
  }

  if (!existsSync(dir)) await create();
  await ensureRunning();
  const watch = runPeriodically("restart the private PostgreSQL", 2000, log, ensureRunning);
  return {
    socketDir: dir,
    detach: async () => await watch[Symbol.asyncDispose](),
    async stop(): Promise<void> {
      await watch[Symbol.asyncDispose]();
      if (await isRunning(dir)) await asPostgres("pg_ctl", "stop", "-D", dir, "-m", "fast");
    },
  };
}

/** Those of the version that made the database, or for a new one the newest installed. */
async function programsFor(dir: string): Promise<string> {
  const installed = (await namesIn(INSTALL_ROOT)).filter((name) => existsSync(`${INSTALL_ROOT}/${name}/bin/initdb`));
  const stored = (await ifExists(Deno.readTextFile(`${dir}/PG_VERSION`)))?.trim();
  const version = stored ?? installed.toSorted((a, b) => Number(b) - Number(a)).at(0);
  if (version && installed.includes(version)) return `${INSTALL_ROOT}/${version}/bin`;
  if (!stored) throw new Error("PostgreSQL is not installed. Run npm run setup, or set DATABASE_URL.");
  throw new Error(`The database in ${dir} needs PostgreSQL ${stored}. Install the package postgresql-${stored}.`);
}

async function isRunning(dir: string): Promise<boolean> {
  const pid = await pidOf(dir);
  return !!pid && await Deno.readLink(`/proc/${pid}/cwd`).catch(() => "") === dir;
}

async function pidOf(dir: string): Promise<number | undefined> {
  return parseInt(await ifExists(Deno.readTextFile(`${dir}/postmaster.pid`)) ?? "") || undefined;
}
