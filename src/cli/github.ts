// Under GitHub Actions, conflicts and broken files become annotations and a step summary.

import { relative, resolve } from 'node:path';
import { literal, table } from '../formats/markdown-emit.js';
import { append } from '../fs/plain.js';
import type { ConflictInfo, ConflictSide, FieldChange } from '../index.js';
import { type Problem, placeOf } from '../model/errors.js';
import { brief, clip, plural, printable, some } from '../model/text.js';
import type { Value } from '../model/value.js';
import { howToEnd, whyItWon } from '../render/advice.js';
import type { Context } from './context.js';
import { onRunner } from './terminal.js';

/** GitHub shows no more for a step, and takes a summary of up to 1 MB. */
const MAX_ANNOTATIONS = 10;
const MAX_SHOWN = 500;

function escapeData(data: string): string {
  return printable(data).replaceAll('%', '%25');
}

function annotation(level: string, properties: Record<string, string | number>, message: string): string {
  const list = Object.entries(properties).map(
    ([key, value]) => `${key}=${escapeData(String(value)).replace(/[:,]/g, encodeURIComponent)}`,
  );
  return `${level} ${list.join(',')}::${escapeData(message)}`;
}

function summary(conflicts: ConflictInfo[], broken: Problem[], changes: FieldChange[] = []): string {
  const side = ({ agent, value }: ConflictSide): string => `${literal(brief(value))} _(${literal(agent)})_`;
  const conflictRows = conflicts
    .slice(0, MAX_SHOWN)
    .map((one) => [
      literal(one.path),
      side(one.winner),
      some(one.losers.map(side), 3),
      literal(whyItWon(one)),
      literal(clip(howToEnd(one), 300)),
    ]);
  const brokenRows = broken
    .slice(0, MAX_SHOWN)
    .map((one) => [placeOf(one), one.message, one.hint].map(literal));
  const cell = (value: Value | undefined): string => (value === undefined ? '' : literal(brief(value)));
  const changeRows = changes
    .slice(0, MAX_SHOWN)
    .map(({ path, from, to }) => [literal(path), cell(from), cell(to)]);
  const blocks = [
    `### hermes-state: ${plural(conflicts.length, 'conflict')}, ${plural(broken.length, 'broken file')}`,
    ...(broken.length ? [table(['File', 'Problem', 'Hint'], brokenRows)] : []),
    ...(conflicts.length ? [table(['Field', 'Wins', 'Loses', 'Why', 'To end it'], conflictRows)] : []),
    ...(changes.length ? [table(['Would change', 'From', 'To'], changeRows)] : []),
    ...(Math.max(conflicts.length, changes.length) > MAX_SHOWN
      ? [`Each table stops at ${MAX_SHOWN} rows.`]
      : []),
  ];
  return `${blocks.join('\n\n')}\n\n`;
}

export async function annotate(
  context: Context,
  conflicts: ConflictInfo[],
  broken: Problem[],
  failing = false,
  changes?: FieldChange[],
): Promise<void> {
  const { GITHUB_WORKSPACE, GITHUB_STEP_SUMMARY } = process.env;
  if (!onRunner()) return;
  const { terminal } = context;
  const inWorkspace = (file: string): string =>
    relative(GITHUB_WORKSPACE ?? process.cwd(), resolve(context.root, file));
  const lines = broken.map(({ file, line, column, message, hint }) =>
    annotation(
      'error',
      { file: inWorkspace(file), line, col: column, title: 'Broken file' },
      `${file} ${message}: ${hint}`,
    ),
  );
  const find = conflicts.length ? await context.state.locator() : undefined;
  for (const conflict of conflicts.slice(0, MAX_ANNOTATIONS)) {
    const { path, winner, losers } = conflict;
    for (const loser of losers.slice(0, 1)) {
      const place = find?.(loser.agent, path);
      const message =
        `${path}: ${loser.agent}'s ${brief(loser.value)} loses to ${winner.agent}'s ${brief(winner.value)}: ` +
        `${whyItWon(conflict)}. To end it: ${howToEnd(conflict)}`;
      const where: Record<string, string | number> = place
        ? { file: inWorkspace(place.file), line: place.line }
        : {};
      lines.push(annotation(failing ? 'error' : 'warning', { ...where, title: 'Conflict' }, message));
    }
  }
  for (const line of lines.slice(0, MAX_ANNOTATIONS)) terminal.runnerCommand(line);
  if (GITHUB_STEP_SUMMARY) append(GITHUB_STEP_SUMMARY, summary(conflicts, broken, changes));
}
