// The claim keys that agents' files list as done, or once did. A claim would otherwise read all of history.

import { cachedBytes } from '../fs/read.js';
import { settledSignature } from '../fs/signature.js';
import type { Agent } from '../history/agent.js';
import type { History } from '../history/history.js';
import { dayOf } from '../history/segments.js';
import type { Entry } from '../history/snapshot.js';
import type { Change } from '../model/diff.js';
import { remembered } from '../model/groups.js';
import type { Fields } from '../model/value.js';
import { doneKeys, doneKeysBefore, mentionedKeys, mentionedKeysBefore } from '../union/claim-keys.js';
import type { CacheFolder } from './folder.js';

/** The done keys that have left one agent's file, as far as its history was read. */
interface FormerKeys {
  /** The ctime of the history folder, unless it was too fresh to trust. */
  changedAt: number | undefined;
  /** The day of the newest segment, and how many segments precede it. Those no longer change. */
  day: string;
  settled: number;
  /** When each left. */
  keys: Map<string, number>;
  /** The same for all that may have been meant as a done key. */
  mentioned: Map<string, number>;
}

/** The keys that entries take out of a file, each with its time. */
export function keysLeaving(entries: Entry[], keysBefore = doneKeysBefore): [string, number][] {
  // What a half-written file seemed to say was never said.
  const said = entries.filter(({ source, stamps }) => source !== 'restored' || stamps?.[0]?.[0].length !== 0);
  return said.flatMap(({ at, changes, file = [], notes = [] }) => {
    const dropped = notes.flatMap(({ kind, path, value }): Change | [] =>
      kind === 'dropped' && value !== undefined ? { op: 'remove', path, from: value } : [],
    );
    return [...changes, ...file, ...dropped].flatMap(keysBefore).map((key): [string, number] => [key, at]);
  });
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
      /idempotency/i.test(cachedBytes(`${folder}/${name}`)?.toString('latin1') ?? '')
        ? history.entriesIn(name)
        : [],
    );
  const day = dayOf(segments.at(-1) ?? '');
  return {
    changedAt,
    day,
    settled: countBefore(day),
    keys: new Map([...(known?.keys ?? []), ...keysLeaving(entries)]),
    mentioned: new Map([...(known?.mentioned ?? []), ...keysLeaving(entries, mentionedKeysBefore)]),
  };
}

export class DoneKeys {
  private readonly byState = new WeakMap<Fields, Set<string>>();
  private readonly mentions = new WeakMap<Fields, Set<string>>();

  constructor(private readonly folder: CacheFolder) {}

  listedIn(state: Fields): Set<string> {
    return remembered(this.byState, state, () => new Set(doneKeys(state)));
  }

  mentionedIn(state: Fields): Set<string> {
    return remembered(this.mentions, state, () => new Set(mentionedKeys(state)));
  }

  /** By agent. `historyOf` gives a history that has not been read yet. */
  former(agents: Agent[], scannedAt: number, historyOf: (agent: string) => History): Map<string, FormerKeys> {
    const all = this.folder.read<Map<string, FormerKeys>>('done-keys') ?? new Map();
    const changed = agents.filter(
      ({ name, folder, withheld }) => withheld || (folder && all.get(name)?.changedAt !== folder.ctimeMs),
    );
    for (const { name, folder } of changed) {
      const changedAt = settledSignature(folder, scannedAt) ? folder?.ctimeMs : undefined;
      all.set(name, readFormerKeys(historyOf(name), changedAt, all.get(name)));
    }
    if (changed.length) this.folder.remember('done-keys', '', all);
    return all;
  }
}
