// What a merge would write. Nothing here writes an output or takes a lock.

import { createTwoFilesPatch } from 'diff';
import { now } from '../fs/clock.js';
import { textOf } from '../fs/read.js';
import type { Project } from '../project/project.js';
import { type Answer, answer, current } from '../query/current.js';
import type { Output } from './outputs.js';
import { planMerge } from './plan.js';
import { planHistory } from './plan-history.js';
import { buildReport } from './plan-reports.js';
import { describeMerge, type MergeResult } from './result.js';

const MAX_DIFF_EDITS = 2000;

export async function readReport(
  project: Project,
  name: string | undefined,
): Promise<Answer<{ week: string; markdown: string }>> {
  const merged = await current(project);
  const { weekly, problems } = await planHistory(project, merged);
  const week = name === undefined ? weekly.calendar.weekOf(now()) : weekly.calendar.named(name);
  const { markdown } = await buildReport(weekly, week);
  const report = answer({ week: week.name, markdown }, merged);
  return { ...report, broken: [...report.broken, ...problems] };
}

function diffOf({ file, path, data }: Output): string {
  const text = data?.toString() ?? '';
  const old = (textOf(path) ?? '').replaceAll('\r\n', '\n');
  const patch = createTwoFilesPatch(`a/${file}`, `b/${file}`, old, text, undefined, undefined, {
    context: 2,
    maxEditLength: MAX_DIFF_EDITS,
  });
  return (
    patch?.replace(/^=+\n/, '') ?? `--- a/${file}\n+++ b/${file}\nMore than ${MAX_DIFF_EDITS} lines differ.\n`
  );
}

export async function previewMerge(project: Project): Promise<MergeResult> {
  const plan = await planMerge(project, { thorough: true, preview: true });
  return {
    ...describeMerge({ plan, rescued: [] }),
    diff: plan.outputs
      .filter(({ stale }) => stale)
      .map(diffOf)
      .join(''),
  };
}
