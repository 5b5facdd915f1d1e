// The keys that agents list as done in their own `idempotency_keys`, or once did.

import { resolve } from 'node:path';
import { keysLeaving } from '../cache/done-keys.js';
import type { LastMerge } from '../cache/last-merge.js';
import { micros, now } from '../fs/clock.js';
import { cachedBytes, namesIn, statOf } from '../fs/read.js';
import type { Agent } from '../history/agent.js';
import { stateAt } from '../history/agent.js';
import { type Entry, fileOf, isReturn, parentsOf, type Snapshot } from '../history/snapshot.js';
import { examine } from '../merge/outputs.js';
import { badInput, quietly } from '../model/errors.js';
import { command } from '../model/text.js';
import { CLAIM_KEYS, type Fields } from '../model/value.js';
import { historyOf } from '../project/histories.js';
import { prepareRun } from '../project/locks.js';
import { labelOf, type Project } from '../project/project.js';
import { isMarkdown } from '../project/sources.js';
import { strayEdits } from '../project/stray-edits.js';
import { refuseIncomplete } from '../query/current.js';
import { scan } from '../record/scan.js';
import { keepSeen } from '../record/seen.js';
import {
  mentionedKeys,
  mentionedKeysBefore,
  mentionsOf,
  partsAbout,
  placesAbout,
} from '../union/claim-keys.js';
import { rankingStampAt } from '../union/fields.js';
import type { AgentValue } from '../union/ranking.js';
import type { ClaimRecord, Store } from './store.js';

/** Whether a file that cannot be merged may say that a key is done. */
function mayMention({ root }: Project, { source }: Agent, key: string): boolean {
  const texts = [source?.path, source?.twin].map((path) =>
    path === undefined ? '' : cachedBytes(resolve(root, path))?.toString().replaceAll('\0', ''),
  );
  return texts.some(
    (text) => text === undefined || text.includes(key) || text.includes(JSON.stringify(key).slice(1, -1)),
  );
}

/** When a key was last found written into STATE.md itself, where no merge reads it. In microseconds, and zero if never. */
function strayEditTime(project: Project, last: LastMerge, key: string): number {
  const { mergedFile } = project;
  const texts = [...strayEdits(project, true)].map(([path, { added }]): [string, string] => [
    path,
    added.join('\n'),
  ]);
  texts.push([
    mergedFile,
    examine(project, mergedFile, last.files.get(mergedFile)).foreign?.toString() ?? '',
  ]);
  const mentions = (text: string): boolean =>
    text.includes(key) && mentionsOf(key, new Set(mentionedKeys(new Map([[CLAIM_KEYS, text]])))).length > 0;
  return Math.max(...texts.map(([path, text]) => (mentions(text) ? micros(statOf(path)?.mtimeMs ?? 0) : 0)));
}

/** The text of a file, or of all the files in a folder. */
function textAt(path: string): string {
  const paths = [path, ...(quietly(() => namesIn(path)) ?? []).map((name) => resolve(path, name))];
  return paths.map((one) => cachedBytes(one) ?? '').join('\n');
}

/** A key that is listed in a form that may or may not mean done is refused, until the `store` has a later record of it. */
export async function doneInState(
  project: Project,
  store: Store,
  key: string,
): Promise<ClaimRecord | undefined> {
  const [scannedAt, { doneKeys }] = [now(), project.cache];
  const { agents, warnings, last, recorder } = await scan(project, { readOnly: true });
  const done = (agent: string, at: number): ClaimRecord => {
    // The key must stay done if its file is rewritten before the next merge.
    quietly(() => prepareRun(project));
    keepSeen(project, agents);
    return { key, status: 'done', agent, attempt: '', at: at / 1000 };
  };
  for (const {
    name,
    history,
    heads: [head],
  } of agents) {
    if (head && [head.value, fileOf(head)].some((state) => doneKeys.listedIn(state).has(key)))
      return done(name, (rankingStampAt(head, [CLAIM_KEYS]) ?? head).at);
    const left = keysLeaving(history.pending).find(([one]) => one === key)?.[1];
    if (left) return done(name, left);
  }
  // One agent may have named the key in a record, and another have given that record its status.
  const places = new Set(agents.flatMap(({ heads: [head] }) => (head ? placesAbout(head.value, key) : [])));
  const merged: Fields = new Map(
    [...places].map((place) => [place, recorder.merged.valueAt([place]) ?? null]),
  );
  if (doneKeys.listedIn(merged).has(key)) {
    const [{ agent, stamp }] = [...places]
      .flatMap((place) => recorder.merged.agentValuesAt([place]))
      .sort((a, b) => b.stamp.at - a.stamp.at) as [AgentValue];
    return done(agent, stamp.at);
  }
  const former = doneKeys.former(agents, scannedAt, (agent) => historyOf(project, agent));
  for (const [name, { keys }] of former) if (keys.has(key)) return done(name, keys.get(key) as number);
  refuseIncomplete(project, agents, 'so nobody can tell which keys are done');
  const problems = agents.flatMap((agent) =>
    agent.problem && mayMention(project, agent, key) ? agent.problem : [],
  );
  // So may a file that is passed over, or that is not read as it was meant.
  for (const warning of warnings) {
    const isYamlSource = agents.some(
      ({ source }) => source?.file === warning.file && !isMarkdown(source.file),
    );
    // Only a key with a `#` can have been cut from such a file.
    const text = isYamlSource && !key.includes('#') ? '' : textAt(resolve(project.root, warning.file));
    if (/idempotency/i.test(text) && [text, text.replace(/\s+/g, ' ')].some((one) => one.includes(key)))
      problems.push(warning);
  }
  if (problems.length)
    throw badInput(
      `a file that is not merged as written may list ${key} as done, so it was not claimed`,
      undefined,
      problems,
    );
  // Markdown makes `mail_1` of the label in `- mail-1: done`. Its parser is loaded only where it has work.
  const writesMarkdown = ({ source }: Agent): boolean => isMarkdown(source?.file ?? '');
  const label = agents.some(writesMarkdown)
    ? (await import('../formats/markdown-labels.js')).snakeCase(key)
    : key;
  const spellings = (agent: Agent): string[] => (writesMarkdown(agent) ? [key, label] : [key]);
  const lists = (agent: Agent, state: Snapshot | undefined): boolean =>
    state !== undefined &&
    spellings(agent).some((one) => mentionsOf(one, doneKeys.mentionedIn(fileOf(state))).length > 0);
  const listedUntil = (agent: Agent): number[] => {
    const left = [
      former.get(agent.name)?.mentioned ?? new Map<string, number>(),
      new Map(keysLeaving(agent.history.pending, mentionedKeysBefore)),
    ];
    return lists(agent, agent.heads[0])
      ? [Number.POSITIVE_INFINITY]
      : spellings(agent).flatMap((one) =>
          left.flatMap((keys) => mentionsOf(one, keys).map((text) => keys.get(text) as number)),
        );
  };
  const mentioning = agents.filter((agent) => listedUntil(agent).length > 0);
  const strayAt = strayEditTime(project, last, key);
  const isJointly = mentioning.length === 0 && mentionsOf(key, doneKeys.mentionedIn(merged)).length > 0;
  const claim =
    mentioning.length || strayAt || isJointly
      ? (await store.claims()).find((one) => one.key === key)
      : undefined;
  // A failure says nothing of what was listed after it. A claim's time has no microseconds.
  const failedAt = claim && (claim.at + 1) * 1000;
  const hasSaidMore = (agent: Agent, since: number): boolean => {
    const [{ history, heads }, then] = [agent, stateAt(agent, since)];
    if (!lists(agent, then)) return true;
    const partsIn = (state: Snapshot | undefined): string[] =>
      spellings(agent).flatMap((one) => partsAbout(fileOf(state), one));
    const settled = new Set(partsIn(then));
    const adds = (state: Snapshot | undefined, known: Set<string>): boolean =>
      lists(agent, state) && partsIn(state).some((part) => !known.has(part));
    // The same words are new too, if the agent had taken them out in between.
    const isNews = (entry: Entry): boolean => {
      const state = history.snapshotOf(entry.id);
      const before = isReturn(entry) ? [] : parentsOf(entry).map((id) => history.snapshotOf(id));
      return adds(state, settled) || (before.length > 0 && adds(state, new Set(before.flatMap(partsIn))));
    };
    return adds(heads[0], settled) || history.allBetween(since).some(isNews);
  };
  const unclear = mentioning.find(
    (agent) =>
      !failedAt ||
      (claim.status === 'failed' &&
        Math.max(...listedUntil(agent)) > failedAt &&
        hasSaidMore(agent, failedAt)),
  );
  const isStray = failedAt ? claim.status === 'failed' && strayAt > failedAt : strayAt > 0;
  const file = unclear
    ? (unclear.source?.file ?? unclear.name)
    : isJointly && !claim
      ? 'the merged state'
      : isStray && `an edit of ${labelOf(project, project.mergedFile)}`;
  if (file)
    throw badInput(
      `${file} lists ${key}, or once did, in a form that may mean done, so it was not claimed`,
      `if it is done: ${command('claim', 'done', key)}; if not: ${command('claim', 'fail', key)}`,
    );
  return undefined;
}
