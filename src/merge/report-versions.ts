// A run with no memory writes its agent's report anew. So history keeps each text from which a later one has lost a line.
import { join } from 'node:path';
import { now } from '../fs/clock.js';
import { textDigest, textOf } from '../fs/read.js';
import { commitsAfter } from '../git/file-log.js';
import { decodeReportVersion, encodeReportVersion, type ReportVersion } from '../history/codec.js';
import type { History } from '../history/history.js';
import { newSegment, type Segment, startTime, writerOf } from '../history/segments.js';
import { remembered } from '../model/groups.js';
import { byCodePoint } from '../model/value.js';
import type { Calendar, Week } from '../model/weeks.js';
import { labelOf, type Project } from '../project/project.js';
import type { OwnReport } from '../render/weekly.js';
import { normalized, type ReportSource, textOfReport } from './own-reports.js';

type Stored = ReportVersion & { segment: Segment };

function storedVersion(project: Project, history: History, segment: Segment): Stored {
  const path = join(history.folder, segment);
  const source = history.unwritten.get(segment) ?? textOf(path) ?? '';
  return { ...decodeReportVersion(labelOf(project, path), source), segment };
}

function segmentsIn(history: History, { start, end }: Week): Segment[] {
  return history.reportVersions.filter((one) => start <= startTime(one) && startTime(one) < end);
}

/** The last version of the report that is named for a week, or with no week, of `weekly.md`. */
function lastVersion(project: Project, history: History, week: Week | undefined): Stored | undefined {
  for (const segment of (week ? segmentsIn(history, week) : history.reportVersions).toReversed()) {
    const version = storedVersion(project, history, segment);
    if (version.named === (week !== undefined)) return version;
  }
  return undefined;
}

function linesOf(text: string): string[] {
  return text.split('\n').flatMap((line) => line.trimEnd() || []);
}

function keepsLines(earlier: string, later: string): boolean {
  const lines = new Set(linesOf(later));
  return linesOf(earlier).every((line) => lines.has(line));
}

/** The texts that a report has had since the one that was `stored`: in commits up to `head`, those that git merges left aside too, then in its file. */
function versionsSince(
  project: Project,
  source: Omit<ReportSource, 'hash' | 'mode'>,
  stored: Stored | undefined,
  head: string | undefined,
): { text: string; at: number; git?: string }[] {
  const text = source.text ?? textOfReport(project, source);
  if (stored?.text === text) return [];
  const recorded = stored && {
    hash: textDigest(stored.text),
    observedAt: startTime(stored.segment),
    git: stored.git,
  };
  const tracked = { path: source.path, recorded };
  const trail = project.repository && commitsAfter(project.repository, head ?? '', [tracked]).get(tracked);
  const commits = [...(trail?.all.filter(({ discarded }) => discarded) ?? []), ...(trail?.commits ?? [])];
  const versions = commits.flatMap((commit) => {
    const committed = typeof commit.text === 'string' ? normalized(commit.text) : undefined;
    const at = committed === text ? Math.min(commit.time, source.changedAt) : Math.min(commit.time, now());
    return committed === undefined ||
      ((commit === trail?.commits[0] || commit.discarded) && committed === stored?.text)
      ? []
      : { text: committed, at, git: commit.commit as string | undefined };
  });
  if (versions.at(-1)?.text !== text) versions.push({ text, at: source.changedAt, git: head });
  return versions.filter((one) => one.text.trim());
}

/**
 * Adds a report's new versions to `history`, and gives the files that they supersede. A version of `weekly.md` belongs
 * to the week in which it was written. One that is named for a week is filed under its Thursday, which no change of time zone moves out of it.
 */
export function recordReport(
  project: Project,
  source: Omit<ReportSource, 'hash' | 'mode'>,
  history: History,
  { head, writer, calendar }: { head: string | undefined; writer: string; calendar: Calendar },
): string[] {
  const week = source.week === undefined ? undefined : calendar.named(source.week);
  const [segments, superseded] = [history.reportVersions, [] as string[]];
  let previous = lastVersion(project, history, week);
  for (const { text, git, at: writtenAt } of versionsSince(project, source, previous, head)) {
    const at = Math.max(week?.days[3] ?? writtenAt, previous ? startTime(previous.segment) + 1 : 0);
    if (
      previous &&
      writerOf(previous.segment) === writer &&
      calendar.weekOf(startTime(previous.segment)) === calendar.weekOf(at) &&
      keepsLines(previous.text, text)
    ) {
      segments.splice(segments.indexOf(previous.segment), 1);
      if (!history.unwritten.delete(previous.segment))
        superseded.push(join(history.folder, previous.segment));
    }
    let segment = newSegment(at, writer, 'report.json');
    for (let later = at + 1; segments.includes(segment); later++)
      segment = newSegment(later, writer, 'report.json');
    previous = { text, git, named: week !== undefined, segment };
    segments.push(segment);
    history.unwritten.set(segment, encodeReportVersion(previous));
  }
  segments.sort();
  return superseded;
}

/** Each agent's reports for a week as they last stood, and the lines that only earlier texts have. */
export function reportsOfWeek(
  project: Project,
  week: Week,
  sources: ReportSource[],
  histories: [string, History][],
): OwnReport[] {
  const byAgent = new Map<string, ReportVersion[]>(
    histories.map(([agent, history]) => [
      agent,
      segmentsIn(history, week).map((segment) => storedVersion(project, history, segment)),
    ]),
  );
  for (const source of sources.filter((one) => one.week === week.name))
    remembered(byAgent, source.agent, () => []).push({
      text: source.text ?? textOfReport(project, source),
      named: true,
    });
  const reports = [...byAgent].map(([agent, versions]): OwnReport => {
    const written = versions.filter(({ text }) => text.trim());
    const texts = [true, false].flatMap(
      (named) => written.findLast((one) => one.named === named)?.text ?? [],
    );
    const shown = new Set(texts.flatMap(linesOf));
    const earlier = written.flatMap(({ text }) => linesOf(text)).filter((line) => !shown.has(line));
    return { agent, texts: [...new Set(texts)], earlier: [...new Set(earlier)] };
  });
  return reports.filter(({ texts }) => texts.length > 0).sort((a, b) => byCodePoint(a.agent, b.agent));
}
