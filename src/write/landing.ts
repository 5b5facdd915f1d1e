// How a command reaches the disk. Its entry goes first, and once that is there the command stands. The file follows.

import type { Clearance } from '../cache/high-water.js';
import { respectLeases } from '../coordination/leases.js';
import { type FileWrite, replaceFenced, replaceFiles } from '../fs/atomic.js';
import { now } from '../fs/clock.js';
import { createBlank, remove } from '../fs/plain.js';
import { statOf } from '../fs/read.js';
import { markOf } from '../fs/signature.js';
import { type Agent, knownAgent } from '../history/agent.js';
import { givesStamp } from '../history/snapshot.js';
import { historyWrites } from '../merge/plan-history.js';
import { quietly } from '../model/errors.js';
import { digest } from '../model/fingerprint.js';
import type { Step } from '../model/value.js';
import { writerId } from '../project/histories.js';
import { historyMode, readBits } from '../project/privacy.js';
import type { Scan } from '../record/scan.js';
import { keepText } from '../record/texts.js';
import { notedKeys } from '../union/by-key.js';
import { overtaken, type Turn } from './turn.js';

/** The history files that hold an agent's new entries. Each writing agent has files of its own there, since it holds only its own lock. */
function takeWrites({ project, source }: Turn, { name, history }: Agent, mode: number): FileWrite[] {
  history.flush(
    writerId(project, name === source.agent ? 'write' : `write of ${source.agent}`),
    project.cache.weeks.calendar,
  );
  const writes = historyWrites(history, historyMode(mode));
  history.unwritten.clear();
  return writes;
}

function keysOf({ history }: Agent): Step[] {
  return history.pending.flatMap(({ changes, file = [], notes = [], cleared = [] }) =>
    [...[...changes, ...file, ...notes].map(({ path }) => path), ...cleared].map(([key]) => key as Step),
  );
}

/** Whether an unrecorded edit was taken for a saved copy, or dated after another agent's value. Both rest on more than its own keys. */
function restsOnOtherKeys({ history }: Agent): boolean {
  return history.pending.some((entry) =>
    givesStamp(entry, ({ at, sentAt }) => sentAt !== undefined || at > entry.at),
  );
}

/** The other agents whose unrecorded edits must be recorded with the command. Later, they would be judged as if they had followed it. */
function recordedAlong(agents: Agent[], writer: Agent): Agent[] {
  const [keys, time] = [new Set(keysOf(writer)), now()];
  const others = agents.filter(
    (one) =>
      one !== writer && one.history.pending.length && one.history.pending.every(({ at }) => at <= time),
  );
  // Any edit may end a note that no longer stands.
  const bearsOnKeys = (one: Agent): boolean =>
    [...keysOf(one), ...one.heads.flatMap(notedKeys)].some((key) => keys.has(key));
  return others.some((one) => restsOnOtherKeys(one) || bearsOnKeys(one)) ? others : [];
}

export class Landing {
  private replacement: FileWrite | undefined;
  private isBlank = false;

  /** `version` is a hash of what `read` gave when the command began, if there was a file. */
  constructor(
    private readonly turn: Turn,
    private readonly version: string | undefined,
    private readonly read: () => string | Buffer | undefined,
  ) {}

  /** Gives the mark of the file that `text` will replace. Where there is none, a blank one is made: else a command that died would look like a deletion. */
  prepare(text: string, mode?: number): string {
    const { path, source } = this.turn;
    this.replacement = { path, data: text, mode };
    this.isBlank = this.version === undefined && createBlank(path, mode);
    const mark = markOf(statOf(path));
    if (!this.isUnchanged()) throw overtaken(source.file);
    return mark;
  }

  private isUnchanged(): boolean {
    const found = this.read();
    return found === undefined ? false : this.isBlank ? found.length === 0 : digest(found) === this.version;
  }

  /** For a command that does not go ahead. */
  abandon(): void {
    if (this.isBlank && this.isUnchanged()) remove(this.turn.path);
  }

  /** Gives a warning if the command stands but its file could not be replaced. */
  async land(found: Scan, clearance: Clearance): Promise<string[]> {
    const { session, project, lock, source, path, token } = this.turn;
    const agent = knownAgent(found.agents, source.agent);
    const others = recordedAlong(found.agents, agent);
    keepText(project, agent);
    const stats = statOf(path);
    const entries = takeWrites(this.turn, agent, stats ? readBits(project)(path, stats) : 0o400);
    project.cache.weeks.remember();
    const raise = (): void => project.cache.highWater.raiseAfter(clearance, found.recorder.agents);
    let stands = false;
    try {
      if (!this.replacement) replaceFiles(lock, entries);
      else
        await replaceFenced(lock, this.replacement, {
          leases: () => respectLeases(session, path, { agent: source.agent, token }),
          content: () => {
            if (!this.isUnchanged()) throw overtaken(source.file);
          },
          first: { writes: entries, done: () => (stands = true) },
        });
      stands = true;
      raise();
      // If this fails, the next merge records them.
      quietly(() =>
        replaceFiles(
          lock,
          others.flatMap((other) => takeWrites(this.turn, other, other.mode ?? 0o400)),
        ),
      );
      for (const other of others) keepText(project, other);
      return [];
    } catch (error) {
      if (!stands) {
        this.abandon();
        throw error;
      }
      quietly(raise);
      return [
        `the write stands, so do not repeat it, but ${source.file} may lack it: ${(error as Error).message}`,
      ];
    }
  }
}
