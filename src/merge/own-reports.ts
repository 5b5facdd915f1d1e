// The reports that agents write themselves.
import { join } from 'node:path';
import type { CachedFile } from '../cache/last-merge.js';
import { micros, now } from '../fs/clock.js';
import { statOf, textDigest, textOf } from '../fs/read.js';
import { settledSignature, signatureOf } from '../fs/signature.js';
import { commitsAfter } from '../git/file-log.js';
import { decodeReportVersion, encodeReportVersion } from '../history/codec.js';
import type { History } from '../history/history.js';
import { newSegment, type Segment, startTime, writerOf } from '../history/segments.js';
import { type Problem, problemOf, problemWith } from '../model/errors.js';
import { byCodePoint } from '../model/value.js';
import type { Calendar, Week } from '../model/weeks.js';
import { leakingSources, readBits } from '../project/privacy.js';
import { labelOf, type Project } from '../project/project.js';
import { discoverReports, type ReportFile, readSource } from '../project/sources.js';
import type { OwnReport } from '../render/weekly.js';

export interface ReportSource extends ReportFile {
  hash: string;
  mode: number;
  changedAt: number;
  /** Present if the file was read, because it may have changed. */
  text?: string;
}

export interface OwnReports {
  sources: ReportSource[];
  problems: Problem[];
  warnings: Problem[];
}

function normalized(text: string): string {
  return text.replace(/^\uFEFF/, '').replaceAll('\r\n', '\n');
}

function textOfReport(project: Project, file: ReportFile): string {
  return normalized(readSource(project, file) ?? '');
}

/** Notes each report in `files`, and reads only those that `known` does not vouch for. */
export async function scanReports(
  project: Project,
  known: Map<string, CachedFile>,
  files: Map<string, CachedFile>,
  remember: boolean,
): Promise<OwnReports> {
  const found: OwnReports = { sources: [], problems: [], warnings: [] };
  const hint = 'name it weekly.md, or after its ISO week, as in 2026-W07.md';
  const reports = await discoverReports(project, (file) =>
    found.warnings.push(problemWith(file, 'is in no weekly report', hint)),
  );
  const leaks = leakingSources(project, reports, remember);
  const bitsOf = readBits(project);
  found.problems.push(...leaks.values());
  for (const file of reports.filter((one) => !leaks.has(one))) {
    const lookedAt = now();
    try {
      const stats = statOf(file.path);
      const old = known.get(file.path);
      const text = old?.signature === signatureOf(stats) ? undefined : textOfReport(project, file);
      const hash = text === undefined ? (old as CachedFile).hash : textDigest(text);
      files.set(file.path, { hash, signature: settledSignature(stats, lookedAt) });
      const changedAt = Math.min(micros(stats?.mtimeMs ?? 0), lookedAt);
      if (stats) found.sources.push({ ...file, hash, text, mode: bitsOf(file.path, stats), changedAt });
    } catch (error) {
      found.problems.push(problemOf(error));
    }
  }
  return found;
}

function storedVersion(project: Project, history: History, name: Segment): { text: string; git?: string } {
  const path = join(history.folder, name);
  return decodeReportVersion(labelOf(project, path), history.unwritten.get(name) ?? textOf(path) ?? '');
}

/**
 * `weekly.md` is overwritten each week, so history keeps its last text of each week in which it
 * changed. Adds the new versions to `history`, and gives the files that they supersede.
 */
export function recordWeekly(
  project: Project,
  source: ReportSource,
  history: History,
  place: { head: string | undefined; writer: string; calendar: Calendar },
): string[] {
  const { head, writer, calendar } = place;
  const last = history.reportVersions.at(-1);
  const stored = last ? storedVersion(project, history, last) : undefined;
  const text = source.text ?? textOfReport(project, source);
  if (stored?.text === text) return [];
  const recorded =
    last && stored
      ? { hash: textDigest(stored.text), observedAt: startTime(last), git: stored.git }
      : undefined;
  const tracked = { path: source.path, recorded };
  const commits =
    (project.repository && commitsAfter(project.repository, head ?? '', [tracked]).get(tracked)?.commits) ||
    [];
  const versions = commits.flatMap((commit, i) => {
    const committed = typeof commit.text === 'string' ? normalized(commit.text) : undefined;
    const at = committed === text ? Math.min(commit.time, source.changedAt) : Math.min(commit.time, now());
    return committed === undefined || (i === 0 && committed === stored?.text)
      ? []
      : { text: committed, at, git: commit.commit as string | undefined };
  });
  if (versions.at(-1)?.text !== text) versions.push({ text, at: source.changedAt, git: head });
  const superseded: string[] = [];
  for (const version of versions.filter((one) => one.text.trim())) {
    const previous = history.reportVersions.at(-1);
    const at = Math.max(version.at, previous ? startTime(previous) + 1 : 0);
    if (
      previous &&
      writerOf(previous) === writer &&
      calendar.weekOf(startTime(previous)) === calendar.weekOf(at)
    ) {
      history.reportVersions.pop();
      if (!history.unwritten.delete(previous)) superseded.push(join(history.folder, previous));
    }
    const segment = newSegment(at, writer, 'report.json');
    history.reportVersions.push(segment);
    history.unwritten.set(segment, encodeReportVersion(version.text, version.git));
  }
  return superseded;
}

export function reportsOfWeek(
  project: Project,
  week: Week,
  sources: ReportSource[],
  histories: [string, History][],
): OwnReport[] {
  const named = sources
    .filter((source) => source.week === week.name)
    .map((source) => ({ agent: source.agent, text: source.text ?? textOfReport(project, source) }));
  const rolling = histories.flatMap(([agent, history]) => {
    const version = history.reportVersions.findLast((one) => startTime(one) < week.end);
    return version && startTime(version) >= week.start
      ? { agent, text: storedVersion(project, history, version).text }
      : [];
  });
  return [...named, ...rolling]
    .filter(({ text }) => text.trim())
    .sort((a, b) => byCodePoint(a.agent, b.agent));
}
