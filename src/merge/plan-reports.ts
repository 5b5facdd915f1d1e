// Decides which weekly reports are stale, and builds them.

import { basename, join } from 'node:path';
import { BUILD } from '../cache/build.js';
import type { LastMerge } from '../cache/last-merge.js';
import { type Merging, playWeek, type ReportCheckpoint } from '../cache/report-checkpoint.js';
import { namesIn } from '../fs/read.js';
import type { History } from '../history/history.js';
import { digest } from '../model/fingerprint.js';
import { remembered } from '../model/groups.js';
import { type Calendar, isWeek, type Week } from '../model/weeks.js';
import type { Project } from '../project/project.js';
import { renderReport } from '../render/weekly.js';
import type { FieldEvent } from '../report/events.js';
import { examine, type Output, planOutput } from './outputs.js';
import type { ReportSource } from './own-reports.js';
import { reportsOfWeek } from './report-versions.js';

export interface WeeklyInput extends Merging {
  project: Project;
  calendar: Calendar;
  last: LastMerge;
  /** Per agent with news: the time after which its entries are new to this merge. */
  newAfter: Map<string, number>;
  reports: ReportSource[];
  mode: number;
}

export interface Weekly {
  outputs: Output[];
  /** What is new since the last merge. */
  events: FieldEvent[];
  reportCheckpoint: ReportCheckpoint | undefined;
}

/** A week's report, and where the next replay of that week can take up. */
export async function buildReport(
  input: WeeklyInput,
  week: Week,
  cached?: ReportCheckpoint,
  onEvent?: (event: FieldEvent) => void,
): Promise<Pick<ReportCheckpoint, 'latest' | 'settled'> & { markdown: string }> {
  const { project, calendar, next, reports } = input;
  const { agents, latest, settled } = playWeek(input, project.rules, week, cached, onEvent);
  const histories = input.agents.flatMap(({ name, history }): [string, History][] =>
    next.get(name)?.fingerprints.weeks.get(week.name)?.reports ? [[name, history]] : [],
  );
  const own = reportsOfWeek(project, week, reports, histories);
  return { latest, settled, markdown: await renderReport(week, calendar.zone, latest.activity, agents, own) };
}

/** Text that changes whenever a week's entries do, and the same for agents' own reports. */
type WeekInputs = Record<'entries' | 'reports', string>;

function inputsByWeek({ project, agents, next, reports }: WeeklyInput): Map<string, WeekInputs> {
  const weeks = new Map<string, WeekInputs>();
  const of = (name: string): WeekInputs => remembered(weeks, name, () => ({ entries: '', reports: '' }));
  for (const [agent, { fingerprints }] of next) {
    for (const [name, { bytes, starts, reports: versions }] of fingerprints.weeks) {
      const week = of(name);
      if (starts) week.entries += `${agent}/${bytes}/${starts}/`;
      if (versions) week.reports += `${agent}/${versions}/`;
    }
  }
  for (const { agent, week, hash } of reports) if (week) of(week).reports += `${agent}/${hash}/`;
  // A report may hold values that must now stay out of it.
  const written = agents.some(({ withheld }) => withheld) ? namesIn(project.reportFolder) : [];
  for (const name of written.map((file) => basename(file, '.md')).filter(isWeek)) of(name);
  return weeks;
}

export async function planWeekly(input: WeeklyInput): Promise<Weekly> {
  const { project, calendar, last, next, newAfter, mode } = input;
  const inputs = inputsByWeek(input);
  const names = [...inputs.keys()].sort();
  const latest = names.findLast((name) => inputs.get(name)?.entries);
  const news = new Set<string>();
  for (const [agent, after] of newAfter) {
    const first = after < 0 ? '' : calendar.weekOf(after + 1).name;
    const old = last.agents.get(agent)?.fingerprints.weeks;
    for (const [name, { bytes }] of next.get(agent)?.fingerprints.weeks ?? []) {
      if (name >= first && bytes !== old?.get(name)?.bytes) news.add(name);
    }
  }
  const weekly: Weekly = { outputs: [], events: [], reportCheckpoint: undefined };
  const onEvent = (event: FieldEvent): void => {
    if (event.at > (newAfter.get(event.agent) ?? Number.POSITIVE_INFINITY)) weekly.events.push(event);
  };
  const { fields, aliases, timestampKeys } = project.config;
  // Who overrode whom depends on all that went before, so each week's digest takes in the last.
  let before = digest(JSON.stringify([BUILD, calendar.zone, fields, aliases, timestampKeys]));
  for (const name of names) {
    const { entries, reports } = inputs.get(name) ?? { entries: '', reports: '' };
    const through = entries ? digest(before + entries) : before;
    const mark = digest(through + reports);
    const path = join(project.reportFolder, `${name}.md`);
    const existing = examine(project, path, last.files.get(path));
    const stored = last.reportCheckpoint;
    const cached = name === latest && stored?.week === name && stored.before === before ? stored : undefined;
    if (existing.cached?.inputs === mark && !news.has(name)) {
      weekly.outputs.push(planOutput(project, existing, mode));
      weekly.reportCheckpoint ??= cached;
    } else {
      const { markdown, ...progress } = await buildReport(input, calendar.named(name), cached, onEvent);
      weekly.outputs.push(planOutput(project, existing, mode, [markdown], mark));
      if (name === latest) weekly.reportCheckpoint = { week: name, before, ...progress };
    }
    before = through;
  }
  return weekly;
}
