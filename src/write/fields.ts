// A field write: an operation edits the agent's fields, and the recorder stamps what it changed.

import { AsyncLocalStorage } from 'node:async_hooks';
import type { Session } from '../coordination/session.js';
import { now } from '../fs/clock.js';
import { realPath, textDigest } from '../fs/read.js';
import type { Agent } from '../history/agent.js';
import { fileOf } from '../history/snapshot.js';
import { publish } from '../merge/apply.js';
import type { Intent } from '../model/command.js';
import { badInput, describeProblem } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import { overlap } from '../model/path.js';
import { valueAt } from '../model/tree.js';
import { BASE_KEY, clone, countFields, type Fields, isScalar, type Path } from '../model/value.js';
import type { Project } from '../project/project.js';
import { receiptsOf } from '../project/reads.js';
import { isMarkdown, readSource } from '../project/sources.js';
import { stateOf } from '../project/state-file.js';
import { type Scan, scan } from '../record/scan.js';
import { rankingStampAt } from '../union/fields.js';
import { checkConditions, refuseOwned, watchConditions } from './conditions.js';
import { EditContext, type Operation } from './context.js';
import { notEditable, openDocument, withValues } from './document.js';
import { watchEffects } from './effects.js';
import { staleVersion } from './files.js';
import { Landing } from './landing.js';
import { nameWarnings } from './names.js';
import { refuseCutLists, withinPartRead } from './partial-base.js';
import {
  asAgent,
  clearanceFor,
  inTurn,
  overtaken,
  scanAll,
  type Turn,
  type WriteOptions,
  type WriteResult,
  type Written,
  writableSource,
  writerIn,
} from './turn.js';

/** The file whose edit is being worked out. A write to it from in there would undo that edit's start. */
const editing = new AsyncLocalStorage<string>();

/** A write that reads no other agent cannot forget the values that it replaced, so now and then one must. */
const MAX_REPLACED = 16;

/** Whether the stamps of a write depend on what other agents hold. Only a plain `set` of scalars can do without. */
function needsOthers(
  project: Project,
  { name, heads: [head], unrecorded }: Agent,
  { actions, base }: Intent,
  next: Fields,
): boolean {
  if (unrecorded || base || head?.notes) return true;
  const receipts = receiptsOf(project, name).flatMap(({ paths }) => paths);
  // Another agent may have replaced the map, and the other fields in it must then not come back.
  const hasSiblings = (path: Path): boolean =>
    path.length > 1 && countFields(valueAt(next, path.slice(0, 1)) ?? null) > 1;
  const isPlain = (path: Path): boolean => {
    const value = valueAt(next, path);
    return (
      value !== undefined &&
      isScalar(value) &&
      path.every((step) => typeof step === 'string') &&
      !hasSiblings(path)
    );
  };
  return actions.some(
    ({ op, path }) =>
      (op !== 'set' && op !== 'update') ||
      !isPlain(path) ||
      receipts.some((shown) => overlap(shown, path)) ||
      (rankingStampAt(head, path)?.replaces?.length ?? 0) >= MAX_REPLACED,
  );
}

/** Whether a write gives more than single values. It may then do more or less than was meant, which only its answer can say. */
function givesMuch({ actions }: Intent, next: Fields): boolean {
  return actions.some(
    ({ op, path }) =>
      op === 'send' || op === 'remove-for-all' || (op === 'set' && !isScalar(valueAt(next, path) ?? null)),
  );
}

/** From this size on, parsing a file takes longer than reading the cache. */
const LARGE_TEXT = 30_000;

/** All that a large file holds, if the last merge has read this very text. */
function knownFields(project: Project, agent: string, text: string | undefined): Fields | undefined {
  if (!text || text.length < LARGE_TEXT) return undefined;
  const head = project.cache.lastMerge.load().agents.get(agent)?.head;
  // What is recorded lacks a `_base`, and other agents' entries under `per_agent`.
  const whole =
    head?.hash === textDigest(text) &&
    !text.includes(BASE_KEY) &&
    !project.rules.patterns.some(
      ({ rule, pattern: [key] }) => rule === 'per_agent' && (typeof key !== 'string' || text.includes(key)),
    );
  return whole ? fileOf(head) : undefined;
}

async function writeUnderLock(turn: Turn, operation: Operation, options: WriteOptions): Promise<Written> {
  const { project, source, path } = turn;
  const { file, agent: name } = source;
  const before = readSource(project, source);
  if (
    options.ifVersion !== undefined &&
    options.ifVersion !== (before === undefined ? undefined : digest(before))
  )
    throw staleVersion(file);
  const document = await openDocument(file, before ?? '', knownFields(project, name, before));
  const old = { text: before ?? '', state: stateOf(project, name, document.fields, before ?? '') };
  let all: Scan | undefined;
  const context = new EditContext(project, source, async () => {
    all ??= await scanAll(project, source, old);
    return all;
  });
  const checked = options.if ? await checkConditions(context, options.if) : undefined;
  const draft = clone(document.fields ?? new Map());
  const {
    fields: replaced,
    comments,
    ...edited
  } = await editing.run(path, () => operation.edit(draft, context));
  if (operation.isSlow && !options.if)
    return inTurn(project, name, options, () =>
      writeUnderLock(turn, { ...operation, isSlow: false }, options),
    );
  const paths = edited.actions.map((action) => action.path);
  if (checked)
    await refuseOwned(
      context,
      edited.actions.flatMap((action) => (action.op === 'unset' ? [] : [action.path])),
    );
  const next = replaced ?? draft;
  const { fields: value = new Map() } = stateOf(project, name, next, before ?? '');
  const seen = checked ? [...checked, ...(edited.seen ?? [])] : edited.seen;
  await refuseCutLists(context, edited, value);
  const intent = withinPartRead(project, name, { ...edited, seen }, value);

  const telling = options.merge !== false;
  const clearance = clearanceFor(project, telling || all !== undefined);
  const own = clearance.clear
    ? await scan(project, { only: source, writer: source, parsed: old })
    : undefined;
  const found =
    own && !needsOthers(project, writerIn(own, source), intent, value) ? own : await context.scan();
  const agent = writerIn(found, source);
  if ((agent.heads[0]?.hash ?? null) !== (before === undefined ? null : textDigest(before)))
    throw overtaken(file);
  const lookalike = before === undefined && agent.heads.length === 0 ? await nameWarnings(project, name) : [];
  const effectsOf = watchEffects(found.recorder, name, telling || givesMuch(intent, value) ? paths : []);
  const verify = checked && watchConditions(context, found.recorder.merged, checked);
  let text = before ?? '';
  const landing = new Landing(turn, before === undefined ? undefined : digest(before), () =>
    readSource(project, source),
  );
  const recorded = found.recorder.recordNow(
    agent,
    { intent, value, source: 'write', hash: '', time: now() },
    (values) => {
      const edited = values?.length && !isMarkdown(file) ? withValues(next, values) : next;
      const final = values ? edited : (document.fields ?? next);
      const written = document.rewritten(final, comments);
      const { fields = new Map(), base } = stateOf(project, name, written.fields, written.text);
      text = written.text;
      const isUntouched = operation.historyOnly && text === (before ?? '') && before !== undefined;
      return {
        value: fields,
        base,
        hash: textDigest(text),
        over: isUntouched ? undefined : landing.prepare(text),
      };
    },
  );
  try {
    verify?.(intent.actions, value);
  } catch (error) {
    landing.abandon();
    throw error;
  }
  const { warnings, ...effects } = effectsOf(recorded, intent, value);
  operation.onRecorded?.(recorded.snapshot);
  warnings.push(...(await landing.land(found, clearance)));
  const lost = [...found.warnings, ...agent.history.damage].filter((problem) =>
    problem.file.startsWith(agent.history.label),
  );
  return {
    version: digest(text),
    ...effects,
    warnings: [...lookalike, ...new Set(context.warnings), ...warnings, ...lost.map(describeProblem)],
  };
}

export async function writeFields(
  session: Session,
  name: string | undefined,
  operation: Operation,
  options: WriteOptions,
): Promise<WriteResult> {
  const { project } = session;
  const source = await writableSource(project, name);
  if (isMarkdown(source.file) && !operation.historyOnly) throw notEditable(source.file);
  if (editing.getStore() === realPath(source.path)) {
    throw badInput(
      `${source.file} cannot be written from inside its own update`,
      'change the object that update gave you',
    );
  }
  // The clock orders a direct edit by the files' ctimes, which this may not move. So such edits are recorded first.
  if (operation.historyOnly) await publish(project, { signal: options.signal });
  const waits = options.if !== undefined || (operation.buildsOnMerged?.(project.rules) ?? false);
  return asAgent(session, source, { ...options, inTurn: waits }, (turn) =>
    writeUnderLock(turn, operation, options),
  );
}
