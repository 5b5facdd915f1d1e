// Which lines of an edited STATE.md are not ours.

import type { CachedLayout } from '../cache/layout.js';
import { committedBytes, recentVersions } from '../git/blobs.js';
import type { Repository } from '../git/repository.js';
import type { Project } from '../project/project.js';
import type { EditedLines } from '../render/advice.js';
import type { Piece } from '../render/state-block.js';
import { sealOf } from './seal.js';

const OUR_LINE =
  /^(<!-- hermes-state format |> Generated: do not edit\.|\| \S+ \| \S+ \| \d+( \(last good\))? \|$|- \d+ conflicts? (to decide|that a rule)|## Needs attention$|- Someone edited this file, | {2}- (added|removed) `)/;

const CONFLICT = /^<{7} .*\n([\s\S]*?)(?:^\|{7}.*\n[\s\S]*?)?^={7}\n([\s\S]*?)^>{7} .*\n?/gm;

/** A line such as `status: done` says little by itself, so each has the names of the fields and items that it stands under. */
function linesOf(pieces: (Piece | undefined)[]): string[] {
  let above: { indent: number; name: string | undefined }[] = [];
  return pieces
    .join('\n')
    .split(/\r?\n/)
    .filter((line) => line.trim() !== '')
    .map((line) => {
      const indent = line.search(/\S/);
      above = above.filter((one) => one.indent < indent);
      const names = above.flatMap(({ name }) => name ?? []);
      above.push({ indent, name: /^\s*- \*\*(.+?)\*\*/.exec(line)?.[1] });
      return names.length ? [...names, line.replace(/^\s*(- )?/, '')].join(' > ') : line;
    });
}

function piecesOf({ blocks, outlines }: CachedLayout): (Piece | undefined)[] {
  const all = [...blocks.values(), ...[...outlines.values()].flat().filter((one) => typeof one !== 'string')];
  return all.flatMap(({ line, short, long, unplaced, replaced }) => [line, short, long, unplaced, replaced]);
}

/** What the last merge laid out. Ask before the next layout is made, which reuses it. */
export function linesOfLayout(layout: CachedLayout | undefined): string[] {
  return layout ? linesOf(piecesOf(layout)) : [];
}

/** For a text with git's conflict markers: the lines that are in no version of the file that we wrote. Undefined for any other text. */
export function addedInConflict(
  repository: Repository | undefined,
  path: string,
  text: string,
): string[] | undefined {
  const plain = text.replaceAll('\r\n', '\n');
  const sides = ['$1', '$2'].map((side) => Buffer.from(plain.replace(CONFLICT, side)));
  if (sides[0]?.toString() === plain) return undefined;
  const versions = [...sides, ...(repository ? recentVersions(repository, path) : [])];
  const ours = new Set(versions.flatMap((one) => (sealOf(one)?.isIntact ? linesOf([one]) : [])));
  return [...new Set(sides.flatMap((side) => linesOf([side])))].filter(
    (line) => !ours.has(line) && !OUR_LINE.test(line),
  );
}

/** `last` are the lines that the fields had at the last merge, if those are known, and `next` is STATE.md as it is due now. */
export function strayEditIn(
  found: Buffer,
  last: string[],
  next: Piece[],
  inConflict?: string[],
): EditedLines | undefined {
  const lines = inConflict ?? linesOf([found]);
  const [had, ours] = [new Set(lines), new Set([...last, ...linesOf([next.join('')])])];
  const added = lines.filter((line) => !ours.has(line) && !OUR_LINE.test(line));
  const removed = !inConflict && sealOf(found) ? last.filter((line) => !had.has(line)) : [];
  return added.length + removed.length ? { added, removed } : undefined;
}

/** For a STATE.md that was deleted: its committed text, if someone had edited that. */
export function editInCommit({ repository, mergedFile }: Project): Buffer | undefined {
  const bytes = repository && committedBytes(repository, mergedFile);
  return bytes && sealOf(bytes)?.isIntact === false ? bytes : undefined;
}
