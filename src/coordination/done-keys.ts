// The keys that agents list as done in their own `idempotency_keys`, or once did.

import { resolve } from 'node:path';
import { now } from '../fs/clock.js';
import { cachedBytes } from '../fs/read.js';
import { settledSignature } from '../fs/signature.js';
import type { Agent } from '../history/agent.js';
import type { History } from '../history/history.js';
import { dayOf } from '../history/segments.js';
import type { Entry } from '../history/snapshot.js';
import { HermesError } from '../model/errors.js';
import { CLAIM_KEYS, type Fields } from '../model/value.js';
import { historyOf } from '../project/histories.js';
import { readCachePart, rememberPart } from '../project/memos.js';
import type { Project } from '../project/project.js';
import { isMarkdown } from '../project/sources.js';
import { refuseIncomplete } from '../query/current.js';
import { loadCache } from '../record/cache.js';
import { scan } from '../record/scan.js';
import { doneKeys, doneKeysBefore } from '../union/claim-keys.js';
import { rankingStampAt } from '../union/fields.js';
import type { ClaimRecord } from './store.js';

/** The done keys that have left one agent's file, as far as its history was read. */
interface FormerKeys {
  /** The ctime of the history folder, unless it was too fresh to trust. */
  changedAt: number | undefined;
  /** The day of the newest segment, and how many segments precede it. Those no longer change. */
  day: string;
  settled: number;
  /** When each left. */
  keys: Map<string, number>;
}

const PART = 'done-keys-1';

const doneByState = new WeakMap<Fields, Set<string>>();

function doneIn(state: Fields): Set<string> {
  const keys = doneByState.get(state) ?? new Set(doneKeys(state));
  doneByState.set(state, keys);
  return keys;
}

function keysLeaving(entries: Entry[]): [string, number][] {
  // What a half-written file seemed to say was never said.
  const said = entries.filter(({ source, stamps }) => source !== 'restored' || stamps?.[0]?.[0].length !== 0);
  return said.flatMap(({ at, changes }) =>
    changes.flatMap(doneKeysBefore).map((key): [string, number] => [key, at]),
  );
}

function readFormerKeys(
  history: History,
  changedAt: number | undefined,
  known: FormerKeys | undefined,
): FormerKeys {
  const { segments, folder } = history;
  const countBefore = (day: string): number => segments.findLastIndex((segment) => segment < day) + 1;
  const from = known && countBefore(known.day) === known.settled ? known.settled : 0;
  const entries = segments
    .slice(from)
    .flatMap((name) =>
      cachedBytes(`${folder}/${name}`)?.includes(CLAIM_KEYS) ? history.entriesIn(name) : [],
    );
  const day = dayOf(segments.at(-1) ?? '');
  return {
    changedAt,
    day,
    settled: countBefore(day),
    keys: new Map([...(known?.keys ?? []), ...keysLeaving(entries)]),
  };
}

function formerKeys(project: Project, agents: Agent[], scannedAt: number): Map<string, FormerKeys> {
  const all = readCachePart<Map<string, FormerKeys>>(project.root, PART) ?? new Map();
  const changed = agents.filter(
    ({ name, folder, withheld }) => withheld || (folder && all.get(name)?.changedAt !== folder.ctimeMs),
  );
  for (const { name, folder } of changed)
    all.set(
      name,
      readFormerKeys(
        historyOf(project, name),
        settledSignature(folder, scannedAt) ? folder?.ctimeMs : undefined,
        all.get(name),
      ),
    );
  if (changed.length) rememberPart(project.root, PART, all);
  return all;
}

/** Whether a file that cannot be merged may say that a key is done. */
function mayMention({ root }: Project, { source }: Agent, key: string): boolean {
  const texts = [source?.path, source?.twin].map((path) =>
    path === undefined ? '' : cachedBytes(resolve(root, path))?.toString().replaceAll('\0', ''),
  );
  return texts.some(
    (text) => text === undefined || text.includes(key) || text.includes(JSON.stringify(key).slice(1, -1)),
  );
}

export async function doneInState(project: Project, key: string): Promise<ClaimRecord | undefined> {
  const scannedAt = now();
  const { agents, warnings } = await scan(project, loadCache(project), { readOnly: true });
  const done = (agent: string, at: number): ClaimRecord => ({
    key,
    status: 'done',
    agent,
    attempt: '',
    at: at / 1000,
  });
  for (const {
    name,
    history,
    heads: [head],
  } of agents) {
    if (head && doneIn(head.value).has(key))
      return done(name, (rankingStampAt(head, [CLAIM_KEYS]) ?? head).at);
    const left = keysLeaving(history.pending).find(([one]) => one === key)?.[1];
    if (left) return done(name, left);
  }
  for (const [name, { keys }] of formerKeys(project, agents, scannedAt))
    if (keys.has(key)) return done(name, keys.get(key) as number);
  refuseIncomplete(project, agents, 'so nobody can tell which keys are done');
  const problems = agents.flatMap((agent) =>
    agent.problem && mayMention(project, agent, key) ? agent.problem : [],
  );
  // So may a file that is passed over, or that is not read as it was meant.
  for (const warning of warnings) {
    const isYamlSource = agents.some(
      ({ source }) => source?.file === warning.file && !isMarkdown(source.file),
    );
    const text = isYamlSource ? '' : (cachedBytes(resolve(project.root, warning.file))?.toString() ?? '');
    if (/idempotency/i.test(text) && text.includes(key)) problems.push(warning);
  }
  if (problems.length)
    throw new HermesError(
      'input',
      `a file that is not merged as written may list ${key} as done, so it was not claimed`,
      undefined,
      problems,
    );
  return undefined;
}
