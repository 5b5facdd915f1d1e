// Shared files: optimistic writes, and locks.
import { dirname, join } from 'node:path';
import { inheritedToken, respectLeases, type Writer } from '../coordination/leases.js';
import type { Session } from '../coordination/session.js';
import { replaceFenced } from '../fs/atomic.js';
import type { Lock } from '../fs/lock.js';
import { makeIgnoredFolder } from '../fs/plain.js';
import { bytesOf, decode, statOf, within } from '../fs/read.js';
import { operationUnderWay } from '../git/repository.js';
import { publish } from '../merge/apply.js';
import { badInput, brokenInput, HermesError, tooLarge } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { agentIfNamed } from '../project/agents.js';
import { locked } from '../project/locks.js';
import { notRead, stateFolders } from '../project/passed-over.js';
import { exclusionTest } from '../project/patterns.js';
import {
  isGenerated,
  isRecord,
  labelOf,
  type Project,
  requireProject,
  resolvePath,
} from '../project/project.js';
import { agentOwning, agentReporting, readSource, stateFileOf } from '../project/sources.js';
import { readerFor } from '../project/state-file.js';
import { scan } from '../record/scan.js';

export interface FileWriteOptions extends Writer {
  ifVersion?: string;
  force?: boolean;
  /** Calls the write off while it waits for its lock. */
  signal?: AbortSignal;
}

export const MAX_SHARED_BYTES = 64 * 1024 * 1024;

export type LockTarget = string | { name: string };

export function staleVersion(file: string): HermesError {
  return new HermesError(
    'retry',
    `${file} has changed since you read it`,
    'read it again, redo your change on the new content, and write with the new version',
  );
}

/** Where all worktrees share one state, the state, outputs and reports are the main one's. */
function livePath({ root, workRoot, config }: Project, real: string): string {
  const inner = workRoot === root ? undefined : within(workRoot, real);
  const [before = '', after = ''] = config.reportSource.split('*');
  const isReport = inner?.startsWith(before) && dirname(inner).endsWith(after);
  return inner && (isReport || inner.startsWith('.hermes/') || inner.startsWith(`${config.reportFolder}/`))
    ? join(root, inner)
    : real;
}

function filePath(project: Project, path: string): string {
  const real = livePath(project, resolvePath(project, path));
  const file = labelOf(project, real);
  if (statOf(real)?.isFile() === false) throw badInput(`${file} is not a regular file`);
  // Writing to either would let a caller run commands or leave the root; reading would show credentials.
  if (
    project.options.confined &&
    (real === project.configFile || file.split('/').some((part) => part.toLowerCase() === '.git'))
  ) {
    throw badInput(`${file} is not a shared file`, 'ask the operator to deal with it');
  }
  return real;
}

/** A scan keeps a state file's version, if no merge has recorded it. */
async function keepIfState(project: Project, real: string): Promise<void> {
  const agent = await agentOwning(project, real);
  if (agent !== undefined) await scan(project, { only: { agent, path: real, file: labelOf(project, real) } });
}

/** Only a merge keeps the text of an agent's own report. With input that no merge can read, the write must still go ahead. */
async function keepIfReport(project: Project, real: string): Promise<void> {
  if (agentReporting(project, real) === undefined || !statOf(real) || operationUnderWay(project.repository))
    return;
  await publish(project).catch((error) => {
    if (error.kind !== 'input') throw error;
  });
}

export async function readFile(
  project: Project,
  path: string,
): Promise<{ file: string; bytes: Buffer; version: string }> {
  const real = filePath(project, path);
  const file = labelOf(project, real);
  const read = (): Buffer | undefined => bytesOf(real, MAX_SHARED_BYTES);
  let bytes = read();
  // With no lock file even now, nobody held the lock while we read. Outputs are only ever replaced whole.
  if (statOf(`${real}.lock`) && !isGenerated(project, real)) {
    bytes = await locked(project, real, { purpose: 'read', shared: true }, read);
  }
  if (!bytes)
    throw new HermesError('refused', `there is no file ${file}`, 'write it with no version to create it');
  await keepIfState(project, real);
  return { file, bytes, version: digest(bytes) };
}

/** A state file is never replaced by a broken one, and a broken one only by someone who has read it. */
async function checkStateFile(
  project: Project,
  real: string,
  data: string | Uint8Array,
  unseen: boolean,
): Promise<void> {
  const file = labelOf(project, real);
  const agent = await agentOwning(project, real);
  if (agent === undefined) {
    if (stateFolders(project).includes(dirname(file)) && !(await exclusionTest(project))(file))
      throw brokenInput(notRead(file));
    return;
  }
  // This refuses a name that no merge would read.
  const source = { ...(await stateFileOf(project, agent)), path: real, file };
  const read = await readerFor(project, [source.file]);
  await keepIfState(project, real);
  if (unseen) read(source, readSource(project, source) ?? '');
  const label = `the new ${source.file}`;
  read({ agent: source.agent, file: label }, typeof data === 'string' ? data : decode(label, data));
}

export async function writeFile(
  session: Session,
  path: string,
  data: string | Uint8Array,
  options: FileWriteOptions,
): Promise<{ file: string; version: string }> {
  const { project } = session;
  const real = filePath(project, path);
  const file = labelOf(project, real);
  if (isGenerated(project, real) || isRecord(project, real)) {
    throw badInput(
      `${file} is written by hermes-state alone`,
      'write your own state with "set", or your own report',
    );
  }
  if (Buffer.byteLength(data) > MAX_SHARED_BYTES) throw tooLarge(`the new ${file}`, MAX_SHARED_BYTES);
  const { ifVersion, force } = options;
  const agent = agentIfNamed(project.config, options.agent);
  const token = options.token ?? inheritedToken(project, real);
  const leases = (): Promise<void> => respectLeases(session, real, { agent, token });
  const content = (): void => {
    if (ifVersion !== undefined) {
      const old = bytesOf(real);
      if (!old || digest(old) !== ifVersion) throw staleVersion(file);
    } else if (!force && token === undefined && statOf(real)) {
      const hint =
        "read it and write with --if-version; or give your lease's --token; or --force to replace it unseen";
      throw badInput(`${file} exists, and this write does not say which version it replaces`, hint);
    }
  };
  // Also before the lock, so that a write that is refused leaves no lock file behind.
  await leases();
  if (ifVersion === undefined) content();
  await locked(project, real, { purpose: 'write', agent, signal: options.signal }, async (lock) => {
    await checkStateFile(project, real, data, ifVersion === undefined);
    await keepIfReport(project, real);
    await replaceFenced(lock, { path: real, data }, { leases, content });
    await keepIfState(project, real);
  });
  return { file, version: digest(data) };
}

export function withLock<T>(
  project: Project,
  target: LockTarget,
  options: { shared?: boolean; agent?: string },
  work: (lock: Lock) => T | Promise<T>,
): Promise<T> {
  const locking = { ...options, purpose: 'lock' };
  if (typeof target === 'string') return locked(project, resolvePath(project, target), locking, work);
  if (!/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.:@ -]{0,59}$/u.test(target.name)) {
    throw badInput(
      `${JSON.stringify(target.name)} is not a lock name`,
      'use up to 60 letters, digits, "-", "_" and "."',
    );
  }
  requireProject(project);
  const folder = join(project.sharedRoot, 'shared-data/global-locks');
  makeIgnoredFolder(folder);
  return locked(project, join(folder, target.name), locking, work);
}
