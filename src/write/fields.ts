// A field write: under the agent's lock, its state file first, then its history.
import { AsyncLocalStorage } from 'node:async_hooks';
import { inheritedToken, leaseObjection, respectLeases } from '../coordination/leases.js';
import type { Session } from '../coordination/session.js';
import { poll } from '../coordination/waiting.js';
import { MAX_BYTES, parseYaml } from '../formats/yaml.js';
import { spliceYaml } from '../formats/yaml-splice.js';
import { replaceCached, replaceFenced, replaceFiles } from '../fs/atomic.js';
import type { Lock } from '../fs/lock.js';
import { digest, now, realPath, statOf, textDigest } from '../fs/read.js';
import { operationUnderWay } from '../git/repository.js';
import { publish, type Rescue } from '../merge/apply.js';
import { refuseUndated } from '../merge/merged-state.js';
import { historyMode, historyWrites } from '../merge/plan-history.js';
import { brokenInput, HermesError, type Problem } from '../model/errors.js';
import { formatPath } from '../model/path.js';
import { brief } from '../model/text.js';
import { clone, type Fields } from '../model/value.js';
import { agentNamed } from '../project/agents.js';
import { writerId } from '../project/histories.js';
import { locked } from '../project/locks.js';
import { recallCalendar } from '../project/memos.js';
import { confine, type Project } from '../project/project.js';
import { isMarkdown, readSource, type SourceFile, stateFileOf } from '../project/sources.js';
import { loadCache } from '../record/cache.js';
import { candidatesOf, type Scan, scan } from '../record/scan.js';
import type { Agent } from '../record/scan-agent.js';
import type { Version } from '../record/stamping.js';
import { union } from '../union/union.js';
import { wakeWatchers, watchersOf } from '../watch/watchers.js';
import { staleVersion } from './files.js';
import { advanceHorizon, scanHorizon } from './horizon.js';

export interface WriteOptions {
  /** Refuse unless the state file still has this version, as `read` gave it. */
  ifVersion?: string;
  /** The token of a lease on the state file. */
  token?: number;
  /** False leaves the outputs for a later merge. */
  merge?: boolean;
}

export interface WriteResult {
  agent: string;
  file: string;
  version: string;
  /** Trouble after the write, which stands. */
  warnings: string[];
  broken: Problem[];
  rescued: Rescue[];
  /** Older values of other agents that a removal brought back, as far as this write merged. */
  revealed: string[];
  /** Fields in which this agent now overrides another, as far as this write merged. */
  overrode: string[];
  /** Fields of a patch that were copies of other agents' values, and so keep those values' times. */
  copied: string[];
}

/** What an edit did to the fields that it was given, which it changes in place or replaces. */
export interface Edited extends Pick<Version, 'named' | 'patched' | 'dated'> {
  fields?: Fields;
  /** Comment lines for the end of the file. */
  comments?: string[];
}

export type Edit = (fields: Fields) => Edited | Promise<Edited>;

/** A merge that is stuck must not hold up an agent whose write is already safe. */
const REPUBLISH_WAIT = 5000;

/** The file whose edit is being worked out. A write to it from in there would undo that edit's start. */
const editing = new AsyncLocalStorage<string>();

/** Someone wrote the file without its lock while we held it. */
class Overtaken extends HermesError {}

/** Reads the other agents only where their values or times could bear on this write. */
async function lookAround(
  project: Project,
  source: SourceFile,
  parsed: { text: string; fields?: Fields },
  wide: boolean,
): Promise<[Scan, Agent]> {
  const own = ({ agents }: Scan): Agent | undefined => agents.find(({ name }) => name === source.agent);
  let found = wide ? undefined : await scan(project, undefined, { only: source, parsed });
  if (!found || own(found)?.unrecorded) {
    found = await scan(project, loadCache(project), { writer: source, parsed });
    if (found.agents.some(({ undated }) => undated)) {
      refuseUndated(found.agents, union(candidatesOf(found.agents), project.rules).conflicts, source.agent);
    }
  }
  const agent = own(found) as Agent;
  if (agent.failure) throw agent.failure;
  if (agent.problem) throw brokenInput(agent.problem);
  return [found, agent];
}

function record(project: Project, lock: Lock, { history }: Agent, path: string): void {
  const [calendar, memo] = recallCalendar(project.root, project.config.timezone ?? 'UTC');
  history.flush(writerId(project, 'write'), calendar);
  replaceFiles(lock, historyWrites(history, historyMode(statOf(path)?.mode ?? 0o644)));
  history.unwritten.clear();
  replaceCached(lock, memo());
}

async function writeUnderLock(
  session: Session,
  lock: Lock,
  source: SourceFile,
  edit: Edit,
  options: WriteOptions,
  publishing: boolean,
): Promise<Pick<WriteResult, 'version' | 'copied'>> {
  const { project } = session;
  const { file, agent: name } = source;
  const path = realPath(source.path);
  const before = readSource(project, source);
  const version = before === undefined ? undefined : digest(before);
  if (options.ifVersion !== undefined && options.ifVersion !== version) throw staleVersion(file);
  const parsed = parseYaml(file, before ?? '');
  const draft = clone(parsed.fields ?? new Map());
  const { fields: replaced, comments = [], ...evidence } = await editing.run(path, () => edit(draft));
  const spliced = spliceYaml(file, before ?? '', parsed, replaced ?? draft);
  const eol = spliced.text.includes('\r\n') ? '\r\n' : '\n';
  const notes = comments
    .filter((line) => !spliced.text.includes(line))
    .map((line) => line + eol)
    .join('');
  const text = spliced.text + (notes && !spliced.text.endsWith('\n') ? eol : '') + notes;
  if (Buffer.byteLength(text) > MAX_BYTES)
    throw new HermesError('input', `${file} would be over the size limit of 16 MB`);

  const horizon = scanHorizon(project, publishing || evidence.patched !== undefined);
  const [{ recorder, agents }, agent] = await lookAround(
    project,
    source,
    { text: before ?? '', fields: parsed.fields },
    !horizon.clear,
  );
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
  recorder.stampNow(agent, {
    ...evidence,
    source: 'write',
    value: spliced.fields,
    hash: textDigest(text),
    time: now(),
  });

  const stamps = agent.history.pending.at(-1)?.stamps ?? [];
  const copied = stamps.flatMap(([field, { stamp }]) => (stamp.source === 'copied' ? formatPath(field) : []));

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
    advanceHorizon(project, lock, horizon, agents);
  } catch (error) {
    const message = `the write to ${file} was applied, but its history may not have been: ${(error as Error).message}`;
    throw new HermesError('io', message, 'do not repeat it; the next merge takes it in as a direct edit');
  }
  return { version: digest(text), copied };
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
    const revealed = plan.events.flatMap(({ field, revealed: old }) =>
      old ? `${field} is back to ${old.agent}'s older ${brief(old.value)}` : [],
    );
    const overrode = plan.events.flatMap((event) =>
      event.overrode && event.agent === result.agent ? event.field : [],
    );
    Object.assign(result, { broken: plan.problems, rescued, revealed, overrode });
  } catch (error) {
    result.warnings.push(`the write stands, but the outputs were not updated: ${(error as Error).message}`);
    result.broken = (error as HermesError).problems ?? [];
  }
}

export async function writeFields(
  session: Session,
  name: string | undefined,
  edit: Edit,
  options: WriteOptions,
): Promise<WriteResult> {
  const { project } = session;
  const agent = agentNamed(project.config, name);
  const source = await stateFileOf(project, agent);
  if (isMarkdown(source.file)) {
    throw new HermesError(
      'input',
      `${source.file} is Markdown, and field writes need YAML`,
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
  );
  if (objection) throw objection;

  const started = now();
  const publishing = options.merge !== false && watchersOf(project).length === 0;
  const written = await locked(project, path, { purpose: 'field write', agent }, async (lock) => {
    for (let tries = 1; ; tries++) {
      try {
        return await writeUnderLock(session, lock, source, edit, options, publishing);
      } catch (error) {
        if (!(error instanceof Overtaken) || tries === 5) throw error;
      }
    }
  });
  const result: WriteResult = {
    agent,
    file: source.file,
    ...written,
    warnings: [],
    broken: [],
    rescued: [],
    revealed: [],
    overrode: [],
  };
  if (options.merge !== false) await republish(project, result, started);
  else wakeWatchers(project);
  return result;
}
