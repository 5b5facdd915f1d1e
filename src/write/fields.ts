// A field write: under the agent's lock, its state file first, then its history.

import { AsyncLocalStorage } from 'node:async_hooks';
import { join } from 'node:path';
import { inheritedToken, leaseObjection, respectLeases } from '../coordination/leases.js';
import type { Session } from '../coordination/session.js';
import { poll } from '../coordination/waiting.js';
import { replaceCached, replaceFenced, replaceFiles } from '../fs/atomic.js';
import type { Lock } from '../fs/lock.js';
import { now, realPath, statOf, textDigest } from '../fs/read.js';
import { operationUnderWay } from '../git/repository.js';
import { publish, type Rescue } from '../merge/apply.js';
import { refuseUndated } from '../merge/current.js';
import { historyMode, historyWrites } from '../merge/plan-history.js';
import { changedPaths } from '../model/diff.js';
import { brokenInput, describeProblem, HermesError, type Problem } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { overlap } from '../model/path.js';
import { valueAt } from '../model/tree.js';
import { clone, type Fields, isScalar, type Path } from '../model/value.js';
import { agentNamed } from '../project/agents.js';
import { writerId } from '../project/histories.js';
import { locked } from '../project/locks.js';
import { recallCalendar } from '../project/memos.js';
import { readBits } from '../project/privacy.js';
import { confine, type Project, requireProject } from '../project/project.js';
import { receiptsOf } from '../project/reads.js';
import { isMarkdown, readSource, type SourceFile, stateFileOf } from '../project/sources.js';
import { stateOf } from '../project/state-file.js';
import { loadCache } from '../record/cache.js';
import type { WriteIntent } from '../record/edit.js';
import { type Scan, type ScanOptions, scan } from '../record/scan.js';
import { type Agent, candidatesOf } from '../record/scan-agent.js';
import { stampOf } from '../union/fields.js';
import { union } from '../union/union.js';
import { wakeWatchers } from '../watch/watchers.js';
import { EditContext, type Operation } from './context.js';
import { openDocument } from './document.js';
import { type Effects, watchEffects } from './effects.js';
import { staleVersion } from './files.js';
import { checkHighWater, raiseHighWater } from './high-water.js';

export interface WriteOptions {
  /** The version of the merged state that the values were worked out from, as `get` gave it. */
  base?: string;
  /** Refuse unless the state file still has this version, as `read` gave it. */
  ifVersion?: string;
  /** The token of a lease on the state file. */
  token?: number;
  /** False leaves the outputs for a later merge. */
  merge?: boolean;
  /** Calls the write off while it waits for a lock or a lease. */
  signal?: AbortSignal;
}

export interface WriteResult extends Effects {
  agent: string;
  file: string;
  version: string;
  /** Trouble around the write, which stands. */
  warnings: string[];
  broken: Problem[];
  rescued: Rescue[];
}

/** A merge that is stuck must not hold up an agent whose write is already safe. */
const REPUBLISH_WAIT = 5000;

/** The file whose edit is being worked out. A write to it from in there would undo that edit's start. */
const editing = new AsyncLocalStorage<string>();

/** Someone wrote the file without its lock while we held it. */
class Overtaken extends HermesError {}

/** A write that reads no other agent cannot forget the values that it replaced, so now and then one must. */
const MAX_REPLACED = 16;

/** Whether the stamps of a write depend on what other agents hold. */
function needsOthers(
  project: Project,
  { name, heads: [head], unrecorded }: Agent,
  intent: WriteIntent,
  changed: Path[],
  next: Fields,
): boolean {
  if (unrecorded || intent.sent || intent.base || head?.notes) return true;
  const receipts = receiptsOf(project, name).flatMap(({ paths }) => paths);
  const isPlain = (path: Path): boolean => {
    const value = valueAt(next, path);
    return value !== undefined && isScalar(value) && path.every((step) => typeof step === 'string');
  };
  return changed.some(
    (path) =>
      !isPlain(path) ||
      receipts.some((shown) => overlap(shown, path)) ||
      (stampOf(head, path)?.replaces?.length ?? 0) >= MAX_REPLACED,
  );
}

async function scanAll(project: Project, writer: SourceFile, parsed: ScanOptions['parsed']): Promise<Scan> {
  const found = await scan(project, loadCache(project), { writer, parsed });
  if (found.agents.some(({ undated }) => undated)) {
    refuseUndated(found.agents, union(candidatesOf(found.agents), project.rules).conflicts, writer.agent);
  }
  return found;
}

function writerIn({ agents }: Scan, { agent: name }: SourceFile): Agent {
  const agent = agents.find((one) => one.name === name) as Agent;
  if (agent.failure) throw agent.failure;
  if (agent.problem) throw brokenInput(agent.problem);
  return agent;
}

function record(project: Project, lock: Lock, { history }: Agent, path: string): void {
  const [calendar, memo] = recallCalendar(project.root, project.config.timezone ?? 'UTC');
  history.flush(writerId(project, 'write'), calendar);
  const stats = statOf(path);
  replaceFiles(lock, historyWrites(history, historyMode(stats ? readBits(project)(path, stats) : 0o400)));
  history.unwritten.clear();
  replaceCached(lock, memo());
}

type Written = Pick<WriteResult, 'version' | 'warnings'> & Effects;

async function writeUnderLock(
  session: Session,
  lock: Lock,
  source: SourceFile,
  operation: Operation,
  options: WriteOptions,
): Promise<Written> {
  const { project } = session;
  const { file, agent: name } = source;
  const path = realPath(source.path);
  const before = readSource(project, source);
  const version = before === undefined ? undefined : digest(before);
  if (options.ifVersion !== undefined && options.ifVersion !== version) throw staleVersion(file);
  const parsed = openDocument(file, before ?? '');
  const old = { text: before ?? '', state: stateOf(project, name, parsed.fields, before ?? '') };
  let all: Scan | undefined;
  const context = new EditContext(project, name, async () => {
    all ??= await scanAll(project, source, old);
    return all;
  });
  const draft = clone(parsed.fields ?? new Map());
  const {
    fields: replaced,
    comments,
    ...edited
  } = await editing.run(path, () => operation.edit(draft, context));
  const intent: WriteIntent = {
    ...edited,
    base: edited.base ?? (edited.counted || edited.appended || edited.removed ? undefined : options.base),
  };
  const { text, fields } = parsed.rewritten(replaced ?? draft, comments);
  const { fields: value = new Map(), base } = stateOf(project, name, fields, text);
  const changed = [
    ...changedPaths(old.state.fields ?? new Map(), value),
    ...(intent.named ?? []),
    ...(intent.removed ?? []),
  ];

  const telling = options.merge !== false;
  const highWater = checkHighWater(project, telling || all !== undefined);
  const own = highWater.clear ? await scan(project, undefined, { only: source, parsed: old }) : undefined;
  const found =
    own && !needsOthers(project, writerIn(own, source), intent, changed, value) ? own : await context.scan();
  const agent = writerIn(found, source);
  const overtaken = new Overtaken(
    'retry',
    `${file} keeps changing under its lock`,
    'have every writer of it take the lock',
  );
  if ((agent.heads[0]?.hash ?? null) !== (before === undefined ? null : textDigest(before))) throw overtaken;
  // Earlier direct edits are recorded first: after a crash they would otherwise get this write's time.
  try {
    if (agent.history.pending.length) record(project, lock, agent, path);
  } catch (error) {
    const { cause } = error as { cause?: Error };
    throw new HermesError(
      'io',
      `could not record the history of ${file}: ${(cause ?? (error as Error)).message}`,
      'the file is as it was; mend the cause and try again',
    );
  }
  const effectsOf = watchEffects(found.recorder, name, telling ? changed : []);
  const recorded = found.recorder.recordNow(agent, {
    write: intent,
    source: 'write',
    value,
    base,
    hash: textDigest(text),
    time: now(),
  });
  const effects = effectsOf(recorded.entry);
  operation.onRecorded?.(recorded.snapshot);

  const writer = { agent: name, token: options.token ?? inheritedToken(project, path) };
  await replaceFenced(
    lock,
    { path, data: text },
    {
      leases: () => respectLeases(session, path, writer),
      content: () => {
        if (readSource(project, source) !== before) throw overtaken;
      },
    },
  );
  try {
    record(project, lock, agent, path);
    raiseHighWater(project, lock, highWater, found.recorder.agents);
  } catch (error) {
    const message = `the write to ${file} was applied, but its history may not have been: ${(error as Error).message}`;
    throw new HermesError('io', message, 'do not repeat it; the next merge takes it in as a direct edit');
  }
  const lost = [...found.warnings, ...agent.history.damage].filter((problem) =>
    problem.file.startsWith(agent.history.label),
  );
  return { version: digest(text), ...effects, warnings: lost.map(describeProblem) };
}

async function republish(project: Project, result: WriteResult, newSince: number): Promise<void> {
  try {
    const gitAtWork = (): boolean => operationUnderWay(project.repository) !== undefined;
    if (wakeWatchers(project) || gitAtWork()) return;
    const { plan, rescued } = await publish(project, {
      timeout: Math.min(project.timeout, REPUBLISH_WAIT),
      newSince,
      gitAtWork,
    });
    Object.assign(result, { broken: plan.problems, rescued });
    result.warnings = [...new Set([...result.warnings, ...plan.warnings.map(describeProblem)])];
  } catch (error) {
    result.warnings.push(`the write stands, but the outputs were not updated: ${(error as Error).message}`);
    result.broken = (error as HermesError).problems ?? [];
  }
}

export async function writeFields(
  session: Session,
  name: string | undefined,
  operation: Operation,
  options: WriteOptions,
): Promise<WriteResult> {
  const { project } = session;
  const agent = agentNamed(project.config, name);
  requireProject(project);
  const source = await stateFileOf(project, agent);
  if (isMarkdown(source.file)) {
    throw new HermesError(
      'input',
      `${source.file} is Markdown, and field writes need YAML or JSON`,
      'edit it directly; or point shared_state.source at .hermes/state/*.yml, and then "import" it',
    );
  }
  const path = confine(project, realPath(source.path), source.file);
  if (editing.getStore() === path) {
    throw new HermesError(
      'input',
      `${source.file} cannot be written from inside its own update`,
      'change the object that update gave you',
    );
  }
  const token = options.token ?? inheritedToken(project, path);
  // A lost token never comes back, so only another agent's lease is waited for.
  const patience = project.config.leasing.wait && token === undefined ? project.timeout : 0;
  const objection = await poll(
    patience,
    () => leaseObjection(session, path, { agent, token }),
    (found) => !found,
    options.signal,
  );
  if (objection) throw objection;

  const started = now();
  const attempts = async (lock: Lock): Promise<Written> => {
    for (let tries = 1; ; tries++) {
      try {
        return await writeUnderLock(session, lock, source, operation, options);
      } catch (error) {
        if (!(error instanceof Overtaken) || tries === 5) throw error;
      }
    }
  };
  const locking = { purpose: 'field write', agent, signal: options.signal };
  // Writes that build on the merged value take turns. Nobody waits for another lock while holding this one.
  const inTurn = (lock: Lock): Promise<Written> =>
    locked(project, join(project.runFolder, 'merged-value'), locking, () => attempts(lock));
  const written = await locked(
    project,
    path,
    locking,
    operation.buildsOnMerged?.(project.rules) ? inTurn : attempts,
  );
  const result: WriteResult = { agent, file: source.file, ...written, broken: [], rescued: [] };
  if (options.merge !== false) await republish(project, result, started);
  else wakeWatchers(project);
  return result;
}
