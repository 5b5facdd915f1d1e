// What git has done to this checkout, from its reflogs. Where there is none, nothing is known to have happened.
import { join } from 'node:path';
import { micros, statOf, textOf } from '../fs/read.js';
import { SECOND } from '../model/time.js';
import type { Repository } from './repository.js';

export interface Move {
  /** `other` is a pull, a merge, a rebase and the like. Plain commits are left out. */
  action: 'amend' | 'checkout' | 'reset' | 'stash' | 'other';
  /** The revisions that the files were at before and after. */
  from: string;
  to: string;
  /** The span in which git noted it. A reflog has whole seconds, but its mtime dates its last line. */
  earliest: number;
  latest: number;
}

const LINE = /^([0-9a-f]+) ([0-9a-f]+) .*> (\d+) [-+]\d+\t?(.*)/;
const ACTIONS = [
  ['commit (amend)', 'amend'],
  ['checkout:', 'checkout'],
  ['reset:', 'reset'],
] as const;

type Line = Omit<Move, 'action'> & { message: string };

/** Newest first. */
function linesSince(path: string, time: number): Line[] {
  const modified = micros(statOf(path)?.mtimeMs ?? 0);
  const text = modified < time ? '' : (textOf(path) ?? '');
  const lines: Line[] = [];
  for (let end = text.length - 1; end > 0; ) {
    const start = text.lastIndexOf('\n', end - 1);
    const [, from = '', to = '', seconds = '0', message = ''] = LINE.exec(text.slice(start + 1, end)) ?? [];
    const second = Number(seconds) * SECOND;
    const exact = lines.length === 0 && second <= modified && modified < second + 2 * SECOND;
    const [earliest, latest] = exact ? [modified, modified] : [second, second + SECOND];
    if (latest < time) break;
    lines.push({ from, to, earliest, latest, message });
    end = start;
  }
  return lines;
}

/** Newest first. */
export function movesSince({ gitDir, commonDir }: Repository, time: number): Move[] {
  const ofHead = linesSince(join(gitDir, 'logs/HEAD'), time).flatMap(({ message, ...move }) => {
    const action: Move['action'] = ACTIONS.find(([start]) => message.startsWith(start))?.[1] ?? 'other';
    return message.startsWith('commit:') ? [] : { ...move, action };
  });
  const stashes = linesSince(join(commonDir, 'logs/refs/stash'), time).map(
    ({ to, earliest, latest }): Move => ({ action: 'stash', from: to, to: `${to}^`, earliest, latest }),
  );
  return [...ofHead, ...stashes].sort((a, b) => b.earliest - a.earliest);
}

/** Whether a stash from `made` or later may have been applied after `since`. The last to go takes its log with it. */
export function mayHaveUnstashed({ commonDir }: Repository, made: number, since: number): boolean {
  const modified = (path: string): number => micros(statOf(join(commonDir, path))?.mtimeMs ?? 0);
  return modified('logs/refs/stash') >= made || modified('logs/refs') >= since;
}
