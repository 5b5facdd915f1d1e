// Puts an earlier version of an agent's file back, with the stamps and notes that it had.

import type { Session } from '../coordination/session.js';
import { emitBlock } from '../formats/yaml-emit.js';
import { bytesOf, statOf, textDigest } from '../fs/read.js';
import { type Agent, knownAgent, type SourceFile, viewAt } from '../history/agent.js';
import { candidateOf, fileOf, type Snapshot } from '../history/snapshot.js';
import { rescue } from '../merge/apply.js';
import { changedPaths } from '../model/diff.js';
import { type Moment, spanNamed } from '../model/duration.js';
import { brokenInput, HermesError, type Problem } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { formatPath } from '../model/path.js';
import { type Count, cloneStamps, putStamps } from '../model/stamp.js';
import { brief, command } from '../model/text.js';
import { isoTime } from '../model/time.js';
import { valueAt } from '../model/tree.js';
import { isScalar, same } from '../model/value.js';
import { historyMode } from '../project/privacy.js';
import type { Project } from '../project/project.js';
import { isMarkdown } from '../project/sources.js';
import { readerFor, withoutBaseLine } from '../project/state-file.js';
import type { Scan } from '../record/scan.js';
import { textWith } from '../record/texts.js';
import { type FieldChange, fieldChanges } from '../report/changes.js';
import { fieldsIn, rankingStampAt } from '../union/fields.js';
import { removedPath, stampedFields } from '../union/removals.js';
import { openDocument } from './document.js';
import { watchEffects } from './effects.js';
import { Landing } from './landing.js';
import { removalsUndone, withDroppedValues, withoutRemovedValues } from './put-back.js';
import {
  asAgent,
  clearanceFor,
  scanAll,
  type WriteOptions,
  type WriteResult,
  writableSource,
} from './turn.js';

export interface UndoOptions extends Pick<WriteOptions, 'token' | 'merge' | 'signal'> {
  /** By default, the version before the last. */
  to?: Moment;
  dryRun?: boolean;
}

export interface UndoResult extends WriteResult {
  /** When the version that is back was written. */
  to: string;
  /** What changes in the agent's own fields. For one that only gets its old time back, what that does to the merged value. */
  changes: FieldChange[];
}

interface Plan {
  found: Scan;
  agent: Agent;
  back: Snapshot;
  warnings: string[];
}

function versionToRestore(
  project: Project,
  { name, history, problem, heads: [head] }: Agent,
  to: Moment | undefined,
): Snapshot {
  const none = (which: string): never => {
    throw new HermesError('refused', `${name} has no ${which}`, `see ${command('log', '--agent', name)}`);
  };
  if (to !== undefined) {
    const { last } = spanNamed(to, project.config.timezone);
    const then = history.snapshotBefore(last + 1);
    return then?.hash ? then : none(`version from ${isoTime(last)}`);
  }
  // What is broken was never recorded, so the last recorded version is the one before it.
  if (problem && head?.hash) return head;
  for (const { parent, source, changes, file, notes, cleared } of history.ancestry(head?.id)) {
    const isEdit =
      source === 'write' ||
      (source !== 'restored' && (changes.length > 0 || file?.length || notes || cleared));
    const before = isEdit && parent !== undefined ? history.snapshotOf(parent) : undefined;
    if (before?.hash) return before;
    // A command has made the file, so before it the agent had nothing.
    if (head && isEdit && parent === undefined && source === 'write')
      return {
        ...head,
        hash: '',
        value: new Map(),
        stamps: { stamp: head.stamps.stamp },
        file: undefined,
        notes: undefined,
      };
  }
  return none('earlier version');
}

/** Other agents' counts hold the increments that are undone. The agent's share must be newer than theirs of it, or those come back. */
function withSharesRenewed({ rules }: Project, { name, heads: [head] }: Agent, back: Snapshot): Snapshot {
  const stamps = cloneStamps(back.stamps);
  for (const { path, stamp } of stampedFields(rules, back, [])) {
    const [then, last] = [stamp.counted, rankingStampAt(head, path)?.counted];
    const newest = last?.shares.find(([agent]) => agent === name)?.[1];
    if (!then || then.start !== last?.start || !newest) continue;
    const shares = then.shares.map((one): Count['shares'][number] =>
      one[0] === name && one[1] !== newest ? [name, Math.max(one[1], newest) + 1, one[2]] : one,
    );
    putStamps(stamps, path, { stamp: { ...stamp, counted: { ...then, shares } } });
  }
  return { ...back, stamps };
}

/** The version's own text if that can be had, else one that holds its values. */
async function textFor(
  project: Project,
  source: SourceFile,
  back: Snapshot,
  present: string | undefined,
): Promise<string> {
  const original =
    present !== undefined && textDigest(present) === back.hash
      ? present
      : textWith(project, source, back.hash as string);
  if (original !== undefined) return original;
  if (isMarkdown(source.file)) return `---\n${emitBlock(fileOf(back)).join('\n')}\n---\n`;
  return (await openDocument(source.file, withoutBaseLine(present ?? ''))).rewritten(fileOf(back)).text;
}

/** What the undo changes in the agent's fields and removals, and where another agent's later write stands all the same. */
function summaryOf(
  { rules }: Project,
  {
    found: { agents, recorder },
    agent: {
      name,
      heads: [head],
    },
    back,
    warnings: given,
  }: Plan,
): Pick<UndoResult, 'to' | 'changes' | 'warnings'> {
  const after = viewAt(agents, rules);
  after.set(candidateOf(name, back));
  const own = changedPaths(head?.value ?? new Map(), back.value);
  const removals = removalsUndone(head, back).map(removedPath);
  const warnings = own.flatMap((path) => {
    const [shown, value] = [after.shownAt(path)[0], after.valueAt(path)];
    const stays =
      shown &&
      shown.agent !== name &&
      shown.stamp.at > back.at &&
      value !== undefined &&
      same(value, recorder.merged.valueAt(path));
    return stays && isScalar(value)
      ? `${formatPath(path)} stays ${brief(value)}: ${shown.agent} has written it since. If it built on what is undone, set it right`
      : [];
  });
  // A field that only gets its old stamp back may lose by that, or win again.
  const restamped = fieldsIn(rules, back.value).flatMap(({ path, value }) => {
    const [from, to] = [recorder.merged.valueAt(path), after.valueAt(path)];
    return same(value, valueAt(head?.value, path)) && !same(from, to)
      ? { path: formatPath(path), from, to }
      : [];
  });
  const changes = [
    ...restamped,
    ...fieldChanges(head?.value ?? new Map(), back.value),
    ...removals.map((path) => ({ path: formatPath(path), to: after.valueAt(path) })),
  ];
  return {
    to: isoTime(back.observedAt),
    changes: [...new Map(changes.map((change) => [change.path, change])).values()],
    warnings: [...given, ...warnings].slice(0, 10),
  };
}

export async function undo(
  session: Session,
  name: string | undefined,
  options: UndoOptions,
): Promise<UndoResult> {
  const { project } = session;
  const source = await writableSource(project, name);
  const plan = async (): Promise<Plan> => {
    const found = await scanAll(project, source, undefined);
    const agent = knownAgent(
      found.agents.filter(({ heads, problem }) => heads.length || problem),
      source.agent,
    );
    if (agent.failure) throw agent.failure;
    if (agent.withheld) throw brokenInput(agent.problem as Problem);
    const version = versionToRestore(project, agent, options.to);
    const back = withoutRemovedValues(
      found.agents,
      project.rules,
      agent,
      withSharesRenewed(project, agent, version),
    );
    return { found, agent, ...withDroppedValues(found.agents, project.rules, agent, back) };
  };
  // Also before the lock, so that an undo that is refused leaves nothing behind.
  let summary = summaryOf(project, await plan());
  const nothing = {
    version: '',
    conflicts: [],
    overrode: [],
    revealed: [],
    presumed: [],
    replaced: [],
    copied: [],
  };
  if (options.dryRun)
    return { agent: source.agent, file: source.file, ...nothing, broken: [], rescued: [], ...summary };
  const result = await asAgent(session, source, options, async (turn) => {
    const before = bytesOf(turn.path);
    const planned = await plan();
    const { found, agent, back } = planned;
    summary = summaryOf(project, planned);
    const text = await textFor(project, source, back, agent.problem ? undefined : before?.toString());
    const { fields: value = new Map(), base } = (await readerFor(project, [source.file]))(source, text);
    const saved =
      agent.problem && before?.length ? rescue(project, turn.lock, turn.path, before, 0o600) : undefined;
    const effectsOf = watchEffects(
      found.recorder,
      source.agent,
      changedPaths(agent.heads[0]?.value ?? new Map(), back.value),
    );
    // A file that was deleted comes back no more readable than its history.
    const mode = before
      ? undefined
      : historyMode(statOf(`${agent.history.folder}/${agent.history.segments[0]}`)?.mode ?? 0);
    const landing = new Landing(turn, before && digest(before), () => bytesOf(turn.path));
    const over = landing.prepare(text, mode);
    const { revealed } = effectsOf(
      found.recorder.recordUndo(agent, back, { value, base, over, hash: textDigest(text) }),
    );
    const warnings = await landing.land(found, clearanceFor(project, true));
    return {
      ...nothing,
      revealed,
      version: digest(text),
      warnings: saved ? [`the broken text is saved as ${saved.savedAs}`, ...warnings] : warnings,
    };
  });
  return { ...result, ...summary, warnings: [...summary.warnings, ...result.warnings] };
}
